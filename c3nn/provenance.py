"""What a result was made from, in enough detail to make it again."""

import json
import platform
import re
import subprocess
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any


def record(config: dict[str, Any], source: str) -> dict[str, Any]:
    """The provenance of a result of the resolved `config` (plain JSON) on maps from `source`.

    It holds no time or host, so that a rerun writes the same file.
    """
    return {
        "config": config,
        "seeds": dict(_seeds(config)),
        "source": source,
        "commit": _commit(),
        "versions": _versions(),
    }


def _seeds(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, int]]:
    for key, value in config.items():
        if key == "seed":
            yield prefix + key, value
        elif isinstance(value, dict):
            yield from _seeds(value, f"{prefix}{key}.")


def _versions() -> dict[str, str]:
    """Python's version, c3nn's, and those of the installed packages that it requires."""
    versions = {"python": platform.python_version()}
    for c3nn in metadata.distributions(name="c3nn"):
        for requirement in ["c3nn", *(c3nn.requires or [])]:
            name = re.split(r"[^\w.-]", requirement)[0]
            for installed in metadata.distributions(name=name):
                # The first on the search path is the one that is imported.
                versions.setdefault(name, installed.version)
    return versions


def _commit() -> str | None:
    """The commit of c3nn's own code, with "-dirty" after an edit; None for a plain wheel."""
    checkout = Path(__file__).parents[1]
    if (checkout / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        try:
            return subprocess.check_output(command, cwd=checkout, text=True).strip()
        except OSError, subprocess.CalledProcessError:
            return None  # Compute nodes often have no git, which must not cost a result.
    for c3nn in metadata.distributions(name="c3nn"):
        origin = json.loads(c3nn.read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    return None
