from pathlib import Path

from c3nn.learn.settings import Settings
from c3nn.learn.stages import choose, train
from c3nn.pipeline.classes import edition, open_classes
from c3nn.pipeline.job import logged

with logged(snakemake.log[0]):
    classes = open_classes(snakemake.input.stores)
    settings = Settings(**snakemake.params.settings)
    state, folder = Path(snakemake.params.state), Path(snakemake.output.choice).parent
    basis = next(map(Path, snakemake.input.basis), None)
    code = edition(snakemake.params.revision, snakemake.input.digests)
    tuning_code = edition(snakemake.params.tuning_revision, snakemake.input.digests)
    choose(classes, settings, state, folder, basis=basis, code=tuning_code)
    train(classes, settings, state, folder, basis=basis, code=code, tuning_code=tuning_code)
