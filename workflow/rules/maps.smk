# From a source to a map store: prepare, make_skies (where skies are kept), observe, index.

MAP_JOB = {
    **ON_CPU,
    "mem_mb": growing(lambda wildcards: recipe(wildcards).source.resources().memory_mb),
    "runtime": growing(lambda wildcards: recipe(wildcards).source.resources().minutes),
}
# Otherwise short experiments would take every core while the longest still waited for its maps.
BEFORE_TUNING = sizes.LONGEST_MINUTES + 1


def takes_gpu(wildcards):
    return recipe(wildcards).source.resources().gpu


# Only a source's own jobs may run on a GPU. Observing never does.
SOURCE_JOB = MAP_JOB | {
    name: lambda wildcards, name=name: (ON_GPU if takes_gpu(wildcards) else ON_CPU).get(name)
    for name in ON_GPU
}


rule prepare:
    output:
        f"{SOURCE}/prepared.npz",
    log:
        f"{LOGS}/prepare/{{source}}.log",
    benchmark:
        f"{BENCHMARKS}/prepare/{{source}}.tsv"
    priority: BEFORE_TUNING
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SOURCE_JOB,
    params:
        needs=per_name(needs.source),
        revision=REVISIONS["prepare"],
    script:
        "../scripts/prepare.py"


rule make_skies:
    input:
        prepared=rules.prepare.output,
    output:
        f"{SOURCE}/skies_{{shard}}.npz",
    log:
        f"{LOGS}/make_skies/{{source}}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/make_skies/{{source}}/{{shard}}.tsv"
    priority: BEFORE_TUNING
    group:
        lambda wildcards: None if takes_gpu(wildcards) else "shard"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SOURCE_JOB,
    params:
        needs=per_name(needs.source),
        revision=REVISIONS["make_skies"],
    script:
        "../scripts/make_skies.py"


rule observe:
    input:
        made=made,
    output:
        maps=f"{DATASET}/shard_{{shard}}.npy",
        listing=f"{DATASET}/shard_{{shard}}.json",
    log:
        f"{LOGS}/observe/{{dataset}}/{{shard}}.log",
    benchmark:
        f"{BENCHMARKS}/observe/{{dataset}}/{{shard}}.tsv"
    priority: BEFORE_TUNING
    group:
        "shard"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **MAP_JOB,
    params:
        needs=per_name(needs.dataset),
        revision=REVISIONS["observe"],
    script:
        "../scripts/observe.py"


rule index:
    input:
        prepared=prepared,
        shards=lambda wildcards: shards(wildcards.dataset, ".npy"),
        listings=lambda wildcards: shards(wildcards.dataset, ".json"),
    output:
        f"{DATASET}/store.json",
    log:
        f"{LOGS}/index/{{dataset}}.log",
    benchmark:
        f"{BENCHMARKS}/index/{{dataset}}.tsv"
    priority: BEFORE_TUNING
    localrule: True
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        needs=per_name(needs.dataset),
        revision=REVISIONS["index"],
    script:
        "../scripts/index.py"
