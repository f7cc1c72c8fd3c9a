"""The workflow's configuration, merged from its layers and validated before any job starts."""

import difflib
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationError,
    model_validator,
)

from c3nn.errors import InputError
from c3nn.learn.settings import Settings
from c3nn.maps import plan
from c3nn.maps.settings import Catalog, Source
from c3nn.schema import Strict

# Names become folders, and Snakemake's wildcards.
NAME = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
_FOLDERS_OF_A_SCALE = ("benchmarks", "logs", "tables")
_KINDS = [source.model_fields["kind"].default for source in get_args(get_args(Source)[0])]
_DEFAULT_KEYS = [*_KINDS, "dataset", "experiment"]


def _no_braces(path: Path) -> Path:
    if set("{}") & set(str(path)):
        raise ValueError("must not hold { or }, which Snakemake takes for wildcards")
    return path.expanduser()


def _listed(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


Folder = Annotated[Path, AfterValidator(_no_braces)]


class Experiment(Settings):
    """Two datasets to tell apart, and how. Figures show its `title` and the classes' `labels`."""

    classes: tuple[str, str]
    title: str | None = None
    labels: tuple[str, str] | None = None


class Cluster(Strict):
    """Where Slurm runs the jobs. What is left out is the cluster's own default."""

    account: str | int | None = None
    partition: str | int | None = None
    gpu_partition: str | int | None = None
    gpu: bool = True


class Config(Catalog):
    """Everything that the Snakefile reads. config/README.md explains each key."""

    scale: str
    results: Folder = Path("results")
    scratch: Folder = Path("scratch")
    experiments: dict[str, Experiment] = Field(min_length=1)
    only: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] | None = None
    baselines: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]
    basis: Literal["closed_form", "escnn"] = "closed_form"
    workers: PositiveInt = 1
    threads: PositiveInt = 2
    cluster: Cluster = Cluster()
    cosmogrid_root: Path | None = None

    @property
    def selected(self) -> list[str]:
        """The experiments that `all` runs, in the order of Figure 8's rows."""
        return list(dict.fromkeys(self.only or self.experiments))

    @property
    def contested(self) -> list[str]:
        """The experiments that the `baselines` target runs."""
        named = [name for name in self.selected if name in self.baselines]
        return named or self.selected

    @model_validator(mode="after")
    def _experiment_names_are_defined(self) -> Self:
        uses = [("only", name, "experiments") for name in self.only or ()]
        uses += [("baselines", name, "experiments") for name in self.baselines]
        for name, experiment in self.experiments.items():
            uses += [
                (f"experiments.{name}.classes", each, "datasets") for each in experiment.classes
            ]
            for key in ("classes", "labels"):
                if (pair := getattr(experiment, key)) and pair[0] == pair[1]:
                    raise ValueError(f"experiments.{name}.{key}: the two must differ")
        for key, name, section in uses:
            if name not in (known := getattr(self, section)):
                raise ValueError(f"{key}: {name!r} is not among the {section} ({', '.join(known)})")
        return self

    @model_validator(mode="after")
    def _names_can_be_folders(self) -> Self:
        for section in ("sources", "datasets", "experiments"):
            for name in getattr(self, section):
                if not re.fullmatch(NAME, name):
                    raise ValueError(f"{section}.{name}: use only letters, digits and _ . + -")
        for name in self.experiments.keys() & _FOLDERS_OF_A_SCALE:
            raise ValueError(f"experiments.{name}: the workflow needs this name for a folder")
        return self


def load(folder: Path, overrides: Mapping[str, Any], files: Iterable[Path] = ()) -> Config:
    """The config in `folder`, under its scale's file, under the user's `overrides`.

    `files` are those that Snakemake read the overrides from, and are only checked.
    """
    for file in files:
        if file.suffix != ".json":
            _read(file)
    base = _read(folder / "config.yaml")
    scales = {path.stem: path for path in sorted(folder.glob("scales/*.yaml"))}
    scale = str(overrides.get("scale", base.get("scale")))
    if scale not in scales:
        raise InputError(f"scale: {scale!r} is not among {', '.join(scales)}")
    written = reduce(_merge, [base, _read(scales[scale]), overrides, {"scale": scale}])
    filled = _with_defaults(written)
    try:
        config = Config.model_validate(filled)
    except ValidationError as error:
        problems = (_explain(problem, written, filled) for problem in error.errors())
        raise InputError("\n".join(dict.fromkeys(problems))) from None
    _check_files(config)
    return config


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: must hold keys and their values")
    return content


def _merge(below: Any, above: Any) -> Any:
    """Mappings merge key by key, but a source of another kind starts afresh."""
    if not (isinstance(below, Mapping) and isinstance(above, Mapping)):
        return above
    if "kind" in below and above.get("kind", below["kind"]) != below["kind"]:
        return above
    return {**below, **{key: _merge(below.get(key), value) for key, value in above.items()}}


def _default_key(section: str, entry: Any) -> str:
    """Which of the `defaults` an entry takes: its kind's, "dataset" or "experiment"."""
    if section != "sources":
        return section.removesuffix("s")
    return str(entry.get("kind")) if isinstance(entry, Mapping) else ""


def _with_defaults(written: Mapping[str, Any]) -> dict[str, Any]:
    filled = dict(written)
    defaults = filled.pop("defaults", {})
    if not isinstance(defaults, Mapping):
        raise InputError("defaults: must hold keys and their values")
    for key, default in defaults.items():
        if key not in _DEFAULT_KEYS:
            raise InputError(f"defaults.{key}: is not among {', '.join(_DEFAULT_KEYS)}")
        if not isinstance(default, Mapping):
            raise InputError(f"defaults.{key}: must hold keys and their values")
    root = {"root": written.get("cosmogrid_root")}
    shared = {"experiment": {"seed": written.get("seed", 0)}}
    defaults = _merge({**shared, "cosmogrid": root, "cosmogrid_projected": root}, defaults)
    for section in ("sources", "datasets", "experiments"):
        if isinstance(entries := written.get(section), Mapping):
            filled[section] = {
                name: _merge(defaults.get(_default_key(section, entry)), entry)
                for name, entry in entries.items()
            }
    return filled


def _explain(problem: Any, written: Mapping[str, Any], filled: dict[str, Any]) -> str:
    """One of pydantic's complaints, as the key that the user wrote and what is wrong with it."""
    keys = _follow(filled, problem["loc"])
    if len(keys) > 2 and _follow(written, keys) != keys:
        keys = ["defaults", _default_key(keys[0], filled[keys[0]][keys[1]]), *keys[2:]]
        if _follow(written, keys) != keys:
            keys = ["seed" if keys[-1] == "seed" else "cosmogrid_root"]
    message = problem["msg"].removeprefix("Value error, ")
    match problem["type"]:
        case "missing":
            keys.append(problem["loc"][-1])
            message = "is missing"
        case "extra_forbidden":
            schema = Config.model_json_schema()
            known = {
                key for model in [schema, *schema["$defs"].values()] for key in model["properties"]
            }
            close = difflib.get_close_matches(str(keys[-1]), known - {keys[-1]}, n=1, cutoff=0.65)
            message = "unknown key" + "".join(f"; did you mean {key}?" for key in close)
        case "union_tag_not_found":
            keys.append("kind")
            message = "is missing"
        case kind if kind != "value_error" and not isinstance(problem["input"], Mapping):
            message += f", not {problem['input']!r}"
    return f"{'.'.join(map(str, keys))}: {message}" if keys else message


def _follow(content: Any, location: Any) -> list[Any]:
    """The steps of `location` that are keys in `content`. Pydantic adds the members of unions."""
    keys = []
    for step in location:
        if isinstance(content, Mapping) and step in content:
            keys.append(step)
            content = content[step]
    return keys


def _check_files(config: Config) -> None:
    datasets = [name for each in config.selected for name in config.experiments[each].classes]
    for source in dict.fromkeys(config.datasets[name].source for name in datasets):
        try:
            for path in plan.input_files(config.recipe(source)):
                if not path.exists():
                    raise InputError(f"{path}: there is no such file")
        except InputError as error:
            raise InputError(f"sources.{source}: {error}") from None
