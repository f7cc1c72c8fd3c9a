# From cosmologies to Figure 8. docs/workflow.md is the manual.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        f"{RESULTS}/report.html",
        multiext(f"{RESULTS}/figure8", ".png", ".pdf", ".csv"),
        multiext(f"{RESULTS}/orders", ".png", ".csv"),


include: "workflow/rules/maps.smk"
include: "workflow/rules/learn.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/baselines.smk"
include: "workflow/rules/inference.smk"
include: "workflow/rules/validation.smk"
include: "workflow/rules/snapshot.smk"
