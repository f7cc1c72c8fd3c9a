# From two map stores to a summary: ladder; tune, train (round one), regularize (round two).

BASIS = [f"{CONFIG.scratch}/escnn_basis"] if CONFIG.basis == "escnn" else []
# A long job that starts last would leave the other cores idle.
LONGEST_FIRST = per_name(sizes.tuning_minutes)


rule export_basis:
    output:
        directory(f"{CONFIG.scratch}/escnn_basis"),
    log:
        f"{LOGS}/export_basis.log",
    benchmark:
        f"{BENCHMARKS}/export_basis.tsv"
    conda:
        "../../envs/escnn.yaml"
    threads: 1
    resources:
        **ON_CPU,
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        revision=REVISIONS["export_basis"],
    script:
        "../scripts/export_basis.py"


# The journal and the checkpoints are no rule's output, since Snakemake deletes those of a job
# that fails. They lie beside the workers' .done files.
rule tune:
    input:
        unpack(stores),
        basis=BASIS,
    output:
        touch(f"{STATE}/worker_{{worker}}.done"),
    log:
        f"{LOGS}/tune/{{experiment}}/{{worker}}.log",
    benchmark:
        f"{BENCHMARKS}/tune/{{experiment}}/{{worker}}.tsv"
    priority: LONGEST_FIRST
    conda:
        "../../envs/c3nn.yaml"
    threads: CONFIG.threads
    resources:
        **ON_GPU,
        mem_mb=growing(per_name(sizes.learning_mb)),
        runtime=growing(per_name(sizes.tuning_minutes)),
    params:
        settings=per_name(needs.round_one),
        state=STATE,
        workers=CONFIG.workers,
        revision=REVISIONS["tune"],
    script:
        "../scripts/tune.py"


rule train:
    input:
        unpack(stores),
        tuned=tuned,
        basis=BASIS,
    output:
        choice=f"{EXPERIMENT}/choice.json",
        trials=f"{EXPERIMENT}/trials.csv",
        weights=f"{EXPERIMENT}/round_one.safetensors",
        training=f"{EXPERIMENT}/training.csv",
        moments=f"{EXPERIMENT}/moments.csv",
    log:
        f"{LOGS}/train/{{experiment}}.log",
    benchmark:
        f"{BENCHMARKS}/train/{{experiment}}.tsv"
    priority: LONGEST_FIRST
    conda:
        "../../envs/c3nn.yaml"
    threads: CONFIG.threads
    resources:
        **ON_GPU,
        mem_mb=growing(per_name(sizes.learning_mb)),
        runtime=growing(per_name(sizes.training_minutes)),
    params:
        settings=per_name(needs.round_one),
        state=STATE,
        revision=REVISIONS["train"],
    script:
        "../scripts/train.py"


LADDER = [
    f"{EXPERIMENT}/ladder/{file}"
    for file in ("findings.json", "steps.csv", "model.json", "model.safetensors")
]


def twin_ladder(wildcards):
    twin = needs.ladder_twin(CONFIG, wildcards.experiment)
    return [] if twin == wildcards.experiment else expand(LADDER, experiment=twin)


rule ladder:
    input:
        unpack(stores),
        twin=twin_ladder,
    output:
        LADDER,
    log:
        f"{LOGS}/ladder/{{experiment}}.log",
    benchmark:
        f"{BENCHMARKS}/ladder/{{experiment}}.tsv"
    conda:
        "../../envs/c3nn.yaml"
    threads: CONFIG.threads
    resources:
        **ON_GPU,
        mem_mb=growing(per_name(sizes.ladder_mb)),
        runtime=growing(per_name(sizes.ladder_minutes)),
    params:
        settings=per_name(needs.ladder),
        labels=per_name(needs.labels),
        revision=REVISIONS["ladder"],
    script:
        "../scripts/ladder.py"


rule regularize:
    input:
        unpack(stores),
        rules.ladder.output,
        rules.train.output,
    output:
        summary=f"{EXPERIMENT}/summary.json",
        path=f"{EXPERIMENT}/path.csv",
        model=multiext(f"{EXPERIMENT}/model", ".json", ".safetensors"),
    log:
        f"{LOGS}/regularize/{{experiment}}.log",
    benchmark:
        f"{BENCHMARKS}/regularize/{{experiment}}.tsv"
    group:
        "explain"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **ON_CPU,
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        needs=per_name(needs.experiment),
        revision=REVISIONS["regularize"],
    script:
        "../scripts/regularize.py"
