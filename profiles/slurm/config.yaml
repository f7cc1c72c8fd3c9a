# snakemake --profile slurm all
# The account, the partitions and the use of GPUs are under `cluster` in config/config.yaml.
executor: slurm
jobs: 100
local-cores: 2
# Each retry is submitted anew with more memory and time, and resumes where the last one stopped.
retries: 2
rerun-incomplete: true
keep-going: true
# Seconds for a file to show on a shared disk.
latency-wait: 60
