from pathlib import Path

from c3nn.pipeline.job import logged
from c3nn.report.writing import scale_report

with logged(snakemake.log[0]):
    folders = [Path(summary).parent for summary in snakemake.input.summaries]
    scale_report(folders, Path(snakemake.output[0]).parent)
