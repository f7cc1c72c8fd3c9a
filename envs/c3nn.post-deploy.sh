#!/usr/bin/env bash
# Snakemake runs this in the new environment, from the workflow's root. It rebuilds the environment
# when this file changes, so the pins' checksum stands here: update it whenever they change.
set -euo pipefail
echo "29e6339b0a2e28e59612dd865f615e64c7d76827e3d8721bf2a6c02b80a72b79  envs/requirements.txt" | sha256sum --check
python -m pip install --requirement envs/requirements.txt
