# Not part of `all`: what each order adds to the parameters of a design, beside two rivals.

INFERENCE = f"{RESULTS}/inferences/{{inference}}"
INFERENCE_RIVALS = ["power_spectrum", "cnn"]
INFERENCE_JOB = {
    **ON_GPU,
    "mem_mb": growing(per_name(sizes.inference_mb)),
    "runtime": growing(per_name(sizes.inference_minutes)),
}


wildcard_constraints:
    inference="|".join(map(re.escape, CONFIG.inferences)) or "none",


def design_store(wildcards):
    return store_files([CONFIG.inferences[wildcards.inference].dataset])


def every_inference(wildcards):
    if not CONFIG.inferences:
        raise SystemExit("The config has no `inferences`: see config/README.md")
    return expand(
        [*rules.infer.output, *rules.inference_rival.output],
        inference=CONFIG.inferences,
        method=INFERENCE_RIVALS,
    )


rule infer:
    input:
        unpack(design_store),
    output:
        directory(f"{INFERENCE}/result"),
    log:
        f"{LOGS}/infer/{{inference}}.log",
    benchmark:
        f"{BENCHMARKS}/infer/{{inference}}.tsv"
    conda:
        "../../envs/c3nn.yaml"
    threads: CONFIG.threads
    resources:
        **INFERENCE_JOB,
    params:
        needs=per_name(needs.inference),
        title=per_name(needs.inference_title),
        revision=REVISIONS["infer"],
    script:
        "../scripts/infer.py"


rule inference_rival:
    input:
        unpack(design_store),
    output:
        f"{INFERENCE}/rivals/{{method}}.csv",
    log:
        f"{LOGS}/inference_rival/{{inference}}/{{method}}.log",
    benchmark:
        f"{BENCHMARKS}/inference_rival/{{inference}}/{{method}}.tsv"
    wildcard_constraints:
        method="|".join(INFERENCE_RIVALS),
    conda:
        "../../envs/c3nn.yaml"
    threads: CONFIG.threads
    resources:
        **INFERENCE_JOB,
    params:
        needs=per_name(needs.inference),
        revision=REVISIONS["inference_rival"],
    script:
        "../scripts/inference_rival.py"


rule inference:
    input:
        every_inference,
    output:
        multiext(f"{RESULTS}/inference", ".csv", ".png"),
    log:
        f"{LOGS}/inference.log",
    benchmark:
        f"{BENCHMARKS}/inference.tsv"
    conda:
        "../../envs/c3nn.yaml"
    threads: 1
    resources:
        **SMALL_JOB,
    params:
        settings={name: needs.inference(CONFIG, name)["settings"] for name in CONFIG.inferences},
        rivals=INFERENCE_RIVALS,
        revision=REVISIONS["inference"],
    script:
        "../scripts/inference.py"
