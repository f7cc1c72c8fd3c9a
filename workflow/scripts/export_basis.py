from pathlib import Path

from c3nn.pipeline.basis import export
from c3nn.pipeline.job import logged

with logged(snakemake.log[0]):
    export(Path(snakemake.output[0]))
