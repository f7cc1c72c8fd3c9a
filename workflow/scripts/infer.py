from pathlib import Path

from c3nn.analysis import write_results
from c3nn.pipeline.inference import open_design
from c3nn.pipeline.job import job
from c3nn.provenance import record

with job(snakemake):
    design, settings = open_design(snakemake.input.stores[0], snakemake.params.needs)
    write_results(
        design,
        settings,
        Path(snakemake.output[0]),
        name=snakemake.wildcards.inference,
        title=snakemake.params.title,
        provenance=record(snakemake.params.needs, "; ".join(design.sources)),
    )
