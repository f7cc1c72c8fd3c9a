from pathlib import Path

from c3nn.pipeline.job import logged
from c3nn.pipeline.snapshot import write

with logged(snakemake.log[0]):
    write(Path(snakemake.params.results), map(Path, snakemake.input), Path(snakemake.output[0]))
