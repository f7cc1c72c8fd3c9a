# From summaries to what people read: each experiment's report, Figure 8, orders, the scale's report.

SMALL_JOB = {**ON_CPU, "mem_mb": growing(2000), "runtime": growing(15)}


rule interpret:
    input:
        unpack(stores),
        rules.train.output,
        rules.regularize.output,
    output:
        theory=f"{EXPERIMENT}/theory.csv",
        configurations=f"{EXPERIMENT}/configurations.csv",
        interpretation=f"{EXPERIMENT}/interpretation.json",
        examples=f"{EXPERIMENT}/examples.npy",
    log:
        f"{LOGS}/interpret/{{experiment}}.log",
    benchmark:
        f"{BENCHMARKS}/interpret/{{experiment}}.tsv"
    group:
        "explain"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **ON_CPU,
        mem_mb=growing(per_name(sizes.learning_mb)),
        runtime=growing(per_name(sizes.training_minutes)),
    params:
        settings=per_name(needs.round_one),
        revision=REVISIONS["interpret"],
    script:
        "../scripts/interpret.py"


rule report_experiment:
    input:
        rules.ladder.output,
        rules.train.output,
        rules.regularize.output,
        rules.interpret.output,
    output:
        report=f"{EXPERIMENT}/report.html",
        figures=directory(f"{EXPERIMENT}/figures"),
    log:
        f"{LOGS}/report_experiment/{{experiment}}.log",
    benchmark:
        f"{BENCHMARKS}/report_experiment/{{experiment}}.tsv"
    group:
        "explain"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        revision=REVISIONS["report_experiment"],
    script:
        "../scripts/report_experiment.py"


rule figure8:
    input:
        summaries=of_every_experiment("summary.json"),
    output:
        multiext(f"{RESULTS}/figure8", ".png", ".pdf", ".csv"),
    log:
        f"{LOGS}/figure8.log",
    benchmark:
        f"{BENCHMARKS}/figure8.tsv"
    group:
        "overview"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        rows=CONFIG.selected,
        revision=REVISIONS["figure8"],
    script:
        "../scripts/figure8.py"


rule orders:
    input:
        summaries=of_every_experiment("summary.json"),
    output:
        multiext(f"{RESULTS}/orders", ".png", ".csv"),
    log:
        f"{LOGS}/orders.log",
    benchmark:
        f"{BENCHMARKS}/orders.tsv"
    group:
        "overview"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        rows=CONFIG.selected,
        revision=REVISIONS["orders"],
    script:
        "../scripts/orders.py"


rule comparisons:
    input:
        expand(
            f"{EXPERIMENT}/summary.json",
            experiment=[*CONFIG.references, *CONFIG.references.values()],
        ),
    output:
        f"{RESULTS}/comparisons.csv",
    log:
        f"{LOGS}/comparisons.log",
    benchmark:
        f"{BENCHMARKS}/comparisons.tsv"
    group:
        "overview"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        references=CONFIG.references,
        settings={name: needs.ladder(CONFIG, name) for name in CONFIG.references},
        revision=REVISIONS["comparisons"],
    script:
        "../scripts/comparisons.py"


rule report_scale:
    input:
        rules.orders.output,
        rules.figure8.output,
        of_every_experiment("report.html", "figures"),
        summaries=of_every_experiment("summary.json"),
        comparisons=rules.comparisons.output if CONFIG.references else [],
    output:
        report=f"{RESULTS}/report.html",
        figure9=f"{RESULTS}/figure9.png",
        tables=directory(f"{RESULTS}/tables"),
    log:
        f"{LOGS}/report_scale.log",
    benchmark:
        f"{BENCHMARKS}/report_scale.tsv"
    group:
        "overview"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        revision=REVISIONS["report_scale"],
    script:
        "../scripts/report_scale.py"
