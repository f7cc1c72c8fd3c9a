"""A folder laid out by `c3nn init`, in which tests run the real workflow."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from c3nn.project import init

REPOSITORY = Path(__file__).parents[2]


class Project:
    def __init__(self, folder, *, python=sys.executable, **config):
        self.folder, self.python = folder, python
        self.config = {"scale": "smoke", **config}
        self.environment = dict(os.environ)
        self.results = folder / "results/smoke"
        self.scratch = folder / "scratch/smoke"
        if not (folder / "Snakefile").exists():
            init(folder)

    def copy(self, folder, **config):
        """Another project in this one's state, file times and Snakemake's records included."""
        shutil.copytree(self.folder, folder, symlinks=True)
        return Project(folder, **{**self.config, **config})

    def start(self, *arguments, configfiles=(), **options):
        (self.folder / "test.json").write_text(json.dumps(self.config))
        command = [self.python, "-m", "snakemake", *map(str, arguments)]
        if "--cores" not in command and "--profile" not in command:
            command += ["--cores", "2"]
        command += ["--configfile", *configfiles, "test.json"]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)

    def run(self, *arguments, succeeds=True, **options):
        """Run Snakemake to its end, and return all that it printed."""
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with self.start(*arguments, **piped, **options) as process:
            try:
                printed, _ = process.communicate(timeout=2400)
            finally:
                process.kill()
        assert (process.returncode == 0) == succeeds, printed
        return printed

    def planned(self, *arguments, **options):
        """The jobs that a run would start, as {rule: the sources, datasets or experiments}."""
        jobs = {}
        printed = self.run(*arguments, "--dry-run", **options)
        for rule, lines in re.findall(
            r"^ *(?:local)?rule (\w+):\n((?: +\w+: .*\n)*)", printed, re.M
        ):
            jobs.setdefault(rule, set()).update(re.findall(r"wildcards: \w+=([^,\n]+)", lines))
        return jobs

    def pretend_finished(self):
        """Make every output as an empty file, and let Snakemake record that it made them."""
        for outputs in re.findall(r"^ +output: (.*)", self.run("all", "--dry-run"), re.M):
            for path in (self.folder / name for name in outputs.split(", ")):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch() if path.suffix else path.mkdir()
        self.run("all", "--touch", "--forceall", "--cores", 100, "--scheduler", "greedy")

    def summary(self, experiment):
        return json.loads((self.results / experiment / "summary.json").read_text())

    def numbers(self, experiment):
        """An experiment's results, less the provenance, in a form that can be compared."""
        tables = {file.name: file.read_text() for file in (self.results / experiment).glob("*.csv")}
        return {**self.summary(experiment), "provenance": None, **tables}

    def files(self):
        """A digest of each file that a run leaves, but for those that record when it ran."""
        return {
            str(file.relative_to(self.folder)): hashlib.sha256(file.read_bytes()).hexdigest()
            for file in [*self.results.rglob("*"), *self.scratch.rglob("*")]
            if file.is_file() and file.suffix not in (".log", ".tsv", ".journal", ".lock", ".npz")
        }


def require(*programs):
    """Skip without these programs, except in CI, which installs them."""
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")
