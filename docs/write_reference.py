"""Writes reference.md from the docstrings: python docs/write_reference.py"""

import inspect
import re
from annotationlib import Format
from importlib import import_module
from pathlib import Path

PUBLIC = {
    "c3nn": None,  # all that it exports
    "c3nn.analysis": ["analyse", "infer"],
    "c3nn.learn.settings": ["Settings"],
    "c3nn.learn.results": ["Run"],
    "c3nn.maps.readers": ["read_maps"],
    "c3nn.maps.settings": ["Catalog"],
    "c3nn.maps.stages": ["build"],
    "c3nn.maps.store": ["open_store"],
    "c3nn.core.filter": ["ring_basis"],
    "c3nn.interpret": None,
    "c3nn.report": None,
    "c3nn.errors": ["InputError"],
}


def call(name, thing):
    """Its name and parameters, with their defaults."""
    if fields := getattr(thing, "model_fields", None):
        return f"{name}(*, {', '.join(fields)})"
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return name
    given = inspect.signature(thing, annotation_format=Format.STRING).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def prose(thing):
    """Its docstring, with arguments as a list and examples as code."""
    paragraphs = []
    for paragraph in inspect.getdoc(thing).split("\n\n"):
        if paragraph.startswith(">>>"):
            paragraph = f"```pycon\n{paragraph}\n```"
        elif paragraph.startswith(("Args:", "Attributes:")):
            paragraph = re.sub(r"^    (\w[\w, ]*):", r"- `\1`:", paragraph, flags=re.MULTILINE)
            paragraph = paragraph.replace("\n", "\n\n", 1).replace("\n        ", "\n  ")
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def members(cls):
    """The public methods and properties that c3nn documents itself."""
    own = [base for base in reversed(cls.__mro__) if base.__module__.startswith("c3nn")]
    for name, member in {key: each for base in own for key, each in vars(base).items()}.items():
        if not name.startswith(("_", "model_", "set_")) and hasattr(member, "__get__"):
            member = getattr(cls, name)
            if member.__doc__:
                yield name, member


def reference():
    parts = [
        "# Python reference",
        "Written from the docstrings by `python docs/write_reference.py`.",
    ]
    for path, names in PUBLIC.items():
        module = import_module(path)
        parts.append(f"## `{path}`")
        for name in names or module.__all__:
            thing = getattr(module, name)
            parts += [f"### `{name}`", f"`{call(name, thing)}`", prose(thing)]
            for key, member in members(thing) if inspect.isclass(thing) else ():
                parts.append(f"**`{call(f'.{key}', member)}`** {prose(member)}")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
