# Not part of `all`: the N-body maps of the chosen experiments against theory.

NBODY = [name for name in CONFIG.selected_sources if CONFIG.sources[name].kind == "nbody"]


def nbody_files(wildcards):
    if not NBODY:
        raise SystemExit("No chosen experiment has a source of `kind: nbody`: see docs/nbody.md")
    return [
        SOURCE.format(source=name) + f"/{file}.npz"
        for name in NBODY
        for file in ["prepared", *(f"skies_{n}" for n in range(CONFIG.sources[name].shard_count()))]
    ]


rule validation:
    input:
        nbody_files,
    output:
        multiext(f"{RESULTS}/validation", ".csv", ".png"),
    log:
        f"{LOGS}/validation.log",
    benchmark:
        f"{BENCHMARKS}/validation.tsv"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **ON_CPU,
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        needs={name: needs.source(CONFIG, name) for name in NBODY},
        scratch=f"{SCRATCH}/sources",
        revision=REVISIONS["validation"],
    script:
        "../scripts/validation.py"
