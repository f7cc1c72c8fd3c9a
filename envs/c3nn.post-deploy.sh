#!/usr/bin/env bash
# Snakemake runs this in the new environment, from the workflow's root. It rebuilds the environment
# when this file changes, so the pins' checksum stands here: update it whenever they change.
set -euo pipefail
echo "ee5f5db2b2feaf5461848fa186907018ceca5b0869230896d45756f108f1f7f2  envs/requirements.txt" | sha256sum --check
python -m pip install --requirement envs/requirements.txt
