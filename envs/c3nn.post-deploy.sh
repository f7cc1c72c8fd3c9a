#!/usr/bin/env bash
# Snakemake runs this in the new environment, from the workflow's root. It rebuilds the environment
# when this file changes, so the pins' checksum stands here: update it whenever they change.
set -euo pipefail
echo "fcf8659a712a30b38ae32267183b17f861e1dd2aa742c824702b63cbb325d2ff  envs/requirements.txt" | sha256sum --check
python -m pip install --requirement envs/requirements.txt
