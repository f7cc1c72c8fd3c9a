from pathlib import Path

from c3nn.pipeline.job import logged
from c3nn.report.writing import experiment_report

with logged(snakemake.log[0]):
    experiment_report(Path(snakemake.output.report).parent)
