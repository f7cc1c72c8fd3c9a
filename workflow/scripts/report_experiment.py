from pathlib import Path

from c3nn.pipeline.job import job
from c3nn.report.writing import experiment_report

with job(snakemake):
    experiment_report(Path(snakemake.output.report).parent)
