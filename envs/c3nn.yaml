# Every rule but export_basis. c3nn.post-deploy.sh installs the pins of requirements.txt.
# c3nn itself is not installed: jobs import the copy that Snakemake runs with.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
