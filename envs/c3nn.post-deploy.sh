#!/usr/bin/env bash
# Snakemake runs this in the new environment, from the workflow's root. It rebuilds the environment
# when this file changes, so the pins' checksum stands here: update it whenever they change.
set -euo pipefail
echo "3c435387dcd8b5bad587bb7647fac086cc2c2ead9992c96594a839f3dcc4c563  envs/requirements.txt" | sha256sum --check
python -m pip install --requirement envs/requirements.txt
