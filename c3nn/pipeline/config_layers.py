"""The config, merged from its layers and validated before any job starts."""

import difflib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from c3nn.config import Config
from c3nn.errors import InputError
from c3nn.sources.source import KINDS

# The keys of `defaults`, each with the fields that fall back on a top-level key.
_TOP_LEVEL_KEYS = {name: kind.top_level_keys for name, kind in KINDS.items()}
_TOP_LEVEL_KEYS |= {"dataset": {}, "experiment": {"seed": "seed"}, "inference": {"seed": "seed"}}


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


class _UniqueKeyLoader(yaml.SafeLoader):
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
        content = yaml.load(path.read_bytes(), _UniqueKeyLoader)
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
    """Which of the `defaults` an entry takes: its kind's, or that of its section."""
    if section != "sources":
        return section.removesuffix("s")
    return str(entry.get("kind")) if isinstance(entry, Mapping) else ""


def _with_defaults(written: Mapping[str, Any]) -> dict[str, Any]:
    filled = dict(written)
    defaults = filled.pop("defaults", {})
    if not isinstance(defaults, Mapping):
        raise InputError("defaults: must hold keys and their values")
    for key, default in defaults.items():
        if key not in _TOP_LEVEL_KEYS:
            raise InputError(f"defaults.{key}: is not among {', '.join(_TOP_LEVEL_KEYS)}")
        if not isinstance(default, Mapping):
            raise InputError(f"defaults.{key}: must hold keys and their values")
    shared = {
        name: {field: written[key] for field, key in keys.items() if key in written}
        for name, keys in _TOP_LEVEL_KEYS.items()
    }
    defaults = _merge(shared, defaults)
    for section in ("sources", "datasets", "experiments", "inferences"):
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
            keys = [_TOP_LEVEL_KEYS[keys[1]].get(keys[-1], keys[-1])]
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
    for source in config.selected_sources:
        try:
            for path in config.recipe(source).files():
                if not path.exists():
                    raise InputError(f"{path}: there is no such file")
        except InputError as error:
            raise InputError(f"sources.{source}: {error}") from None
