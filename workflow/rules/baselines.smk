# Not part of `all`: the ladder and both trainers beside three rivals, on the same splits.

METHODS = ["gauss_newton", "two_point", "one_point", "cnn"]


def rivals(experiment):
    return [method for method in METHODS if method != CONFIG.experiments[experiment].trainer]


def timings(experiment):
    """The benchmark files of each method, the experiment's own first."""
    own = [f"{BENCHMARKS}/tune/{experiment}/{worker}.tsv" for worker in workers(experiment)]
    return {
        CONFIG.experiments[experiment].trainer: [*own, f"{BENCHMARKS}/train/{experiment}.tsv"],
        "ladder": [f"{BENCHMARKS}/ladder/{needs.ladder_twin(CONFIG, experiment)}.tsv"],
        **{each: [f"{BENCHMARKS}/rival/{experiment}/{each}.tsv"] for each in rivals(experiment)},
    }


rule rival:
    input:
        unpack(stores),
    output:
        f"{EXPERIMENT}/rivals/{{method}}.csv",
    log:
        f"{LOGS}/rival/{{experiment}}/{{method}}.log",
    benchmark:
        f"{BENCHMARKS}/rival/{{experiment}}/{{method}}.tsv"
    wildcard_constraints:
        method="|".join(METHODS),
    conda:
        "../../envs/c3nn.yaml"
    threads: CONFIG.threads
    resources:
        **ON_GPU,
        mem_mb=growing(per_name(sizes.learning_mb)),
        runtime=growing(per_name(sizes.training_minutes)),
    params:
        settings=per_name(needs.rival),
        revision=REVISIONS["rival"],
    script:
        "../scripts/rival.py"


rule baselines:
    input:
        expand(rules.regularize.output, experiment=CONFIG.contested),
        expand(rules.ladder.output, experiment=CONFIG.contested),
        expand(rules.train.output.moments, experiment=CONFIG.contested),
        [f"{RESULTS}/{e}/rivals/{method}.csv" for e in CONFIG.contested for method in rivals(e)],
    output:
        multiext(f"{RESULTS}/baselines", ".csv", ".png"),
    log:
        f"{LOGS}/baselines.log",
    benchmark:
        f"{BENCHMARKS}/baselines.tsv"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        timings={experiment: timings(experiment) for experiment in CONFIG.contested},
        settings={e: needs.settings(CONFIG, e) for e in CONFIG.contested},
        revision=REVISIONS["baselines"],
    script:
        "../scripts/baselines.py"
