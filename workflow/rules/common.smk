# The validated config, and the paths and resources that the rules share.

import os
import re
import shutil
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from c3nn.errors import InputError
from c3nn.pipeline import needs, sizes
from c3nn.pipeline.config_layers import load
from c3nn.revisions import REVISIONS

ROOT = Path(workflow.basedir)
# glibc would give each batch's or sky's memory back to the kernel, and fault it in for the next.
# These save a tenth of the time of making and observing a sky at the paper's scale.
os.environ.setdefault("MALLOC_MMAP_MAX_", "0")
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**30))

try:
    CONFIG = load(ROOT / "config", config, map(Path, workflow.overwrite_configfiles))
except InputError as error:
    raise SystemExit(f"The config cannot be used:\n{error}") from None

USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
if CONFIG.basis == "escnn" and not (USES_CONDA or find_spec("escnn")):
    raise SystemExit("basis: escnn runs in an environment of its own: add --sdm conda")

RESULTS = CONFIG.results / CONFIG.scale
SCRATCH = CONFIG.scratch / CONFIG.scale
LOGS = RESULTS / "logs"
BENCHMARKS = RESULTS / "benchmarks"
SOURCE = f"{SCRATCH}/sources/{{source}}"
DATASET = f"{SCRATCH}/datasets/{{dataset}}"
EXPERIMENT = f"{RESULTS}/{{experiment}}"
STATE = f"{SCRATCH}/experiments/{{experiment}}"

ON_CPU = {"slurm_account": CONFIG.cluster.account, "slurm_partition": CONFIG.cluster.partition}
ON_GPU = ON_CPU
if CONFIG.cluster.gpu:
    ON_GPU = {**ON_CPU, "slurm_partition": CONFIG.cluster.gpu_partition, "gpu": 1}
    # Local jobs would all take the first GPU, so they take turns.
    has_gpu = shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
    if has_gpu and workflow.local_exec and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", 1)


onstart:
    # Under a rate limit, each job that ends leaves Snakemake 9.27's scheduler waking once more a
    # second, which took a quarter of a core after 60 jobs. Its default limit is never reached here.
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and limit.max_jobs >= 100 * limit.timespan:
        workflow.scheduler.job_rate_limiter = None


wildcard_constraints:
    source="|".join(map(re.escape, CONFIG.sources)),
    dataset="|".join(map(re.escape, CONFIG.datasets)),
    experiment="|".join(map(re.escape, CONFIG.experiments)),
    shard=r"\d+",
    worker=r"\d+",


def per_name(function):
    """`function(CONFIG, name)`, for the job's source, dataset or experiment."""
    once = cache(partial(function, CONFIG))
    return lambda wildcards: once(wildcards[0])


def growing(amount):
    """A resource, or a function of the wildcards that gives it, that grows with each retry."""
    return lambda wildcards, attempt: attempt * (amount(wildcards) if callable(amount) else amount)


def recipe(wildcards):
    return CONFIG.recipe(wildcards.get("source") or CONFIG.datasets[wildcards.dataset].source)


def made(wildcards):
    """What a shard of a dataset is observed from."""
    file = f"skies_{wildcards.shard}" if recipe(wildcards).source.keeps_skies else "prepared"
    return SOURCE.format(source=CONFIG.datasets[wildcards.dataset].source) + f"/{file}.npz"


def prepared(wildcards):
    return SOURCE.format(source=CONFIG.datasets[wildcards.dataset].source) + "/prepared.npz"


@cache
def shards(dataset, suffix):
    count = CONFIG.sources[CONFIG.datasets[dataset].source].shard_count()
    return expand(f"{DATASET}/shard_{{shard}}{suffix}", dataset=dataset, shard=range(count))


def stores(wildcards):
    return store_files(CONFIG.experiments[wildcards.experiment].classes)


def store_files(datasets):
    """The shards count too: they can change under an unchanged index."""
    return {
        "stores": expand(f"{DATASET}/store.json", dataset=datasets),
        "shards": [shard for dataset in datasets for shard in shards(dataset, ".npy")],
    }


def workers(experiment):
    return range(CONFIG.workers if CONFIG.experiments[experiment].tuned else 0)


def tuned(wildcards):
    numbers = workers(wildcards.experiment)
    return expand(f"{STATE}/worker_{{worker}}.done", worker=numbers, **wildcards)


def of_every_experiment(*files):
    return expand(f"{EXPERIMENT}/{{file}}", experiment=CONFIG.selected, file=files)
