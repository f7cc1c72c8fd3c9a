#!/usr/bin/env bash
# Snakemake runs this in the new environment, from the workflow's root. It rebuilds the environment
# when this file changes, so the pins' checksum stands here: update it whenever they change.
set -euo pipefail
echo "eedc9ecd6c6a9db1eb0235c6fdf660e4ac52726307f274f74b45a269e2fcfdf1  envs/requirements.txt" | sha256sum --check
python -m pip install --requirement envs/requirements.txt
