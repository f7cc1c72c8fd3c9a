from pathlib import Path

from c3nn.report.stages import experiment_report
from c3nn.workflow.job import logged

with logged(snakemake.log[0]):
    experiment_report(Path(snakemake.output.report).parent)
