from pathlib import Path

from c3nn.report.stages import scale_report
from c3nn.workflow.job import logged

with logged(snakemake.log[0]):
    folders = [Path(summary).parent for summary in snakemake.input.summaries]
    scale_report(folders, Path(snakemake.output[0]).parent)
