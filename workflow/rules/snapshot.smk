# Not part of `all`. Only the paper scale's snapshot is the committed one.


rule snapshot:
    input:
        rules.figure8.output,
        rules.orders.output,
        rules.baselines.output,
        rules.report_scale.output.figure9,
        rules.report_scale.output.tables,
        of_every_experiment("summary.json", "theory.csv", "figures"),
    output:
        directory(CONFIG.results / "reference" if CONFIG.scale == "paper" else RESULTS / "snapshot"),
    log:
        f"{LOGS}/snapshot.log",
    benchmark:
        f"{BENCHMARKS}/snapshot.tsv"
    localrule: True
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        results=str(RESULTS),
        revision=REVISIONS["snapshot"],
    script:
        "../scripts/snapshot.py"
