from pathlib import Path

from c3nn.workflow.basis import export
from c3nn.workflow.job import logged

with logged(snakemake.log[0]):
    export(Path(snakemake.output[0]))
