from pathlib import Path

from c3nn.pipeline.job import job
from c3nn.report.writing import scale_report

with job(snakemake):
    folders = [Path(summary).parent for summary in snakemake.input.summaries]
    scale_report(folders, Path(snakemake.output[0]).parent, snakemake.input.comparisons)
