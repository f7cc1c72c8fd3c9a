from pathlib import Path

from c3nn.report.stages import figure8
from c3nn.workflow.job import logged

with logged(snakemake.log[0]):
    folders = [Path(summary).parent for summary in snakemake.input.summaries]
    figure8(folders, Path(snakemake.output[0]).parent)
