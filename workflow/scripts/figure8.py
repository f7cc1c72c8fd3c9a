from pathlib import Path

from c3nn.pipeline.job import logged
from c3nn.report.writing import figure8

with logged(snakemake.log[0]):
    folders = [Path(summary).parent for summary in snakemake.input.summaries]
    figure8(folders, Path(snakemake.output[0]).parent)
