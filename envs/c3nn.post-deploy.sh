#!/usr/bin/env bash
# Snakemake runs this in the new environment, from the workflow's root. It rebuilds the environment
# when this file changes, so the pins' checksum stands here: update it whenever they change.
set -euo pipefail
echo "525f2bdd0a025d22024a5cfebae608eb864a58cb34aed17e0afe72fb96748cb1  envs/requirements.txt" | sha256sum --check
python -m pip install --requirement envs/requirements.txt
