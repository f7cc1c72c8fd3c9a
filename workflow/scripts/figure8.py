from pathlib import Path

from c3nn.pipeline.job import job
from c3nn.report.writing import figure8

with job(snakemake):
    folders = [Path(summary).parent for summary in snakemake.input.summaries]
    figure8(folders, Path(snakemake.output[0]).parent)
