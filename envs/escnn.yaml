# escnn needs numpy < 2, and a Fortran compiler for py3nj, so it cannot share c3nn.yaml.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - fortran-compiler
  - pip:
      - escnn==1.0.11
      - joblib==1.6.0
      - lie-learn==0.0.2
      - numpy==1.26.4
      - py3nj==0.2.1
      - pymanopt==2.2.1
      - scipy==1.17.1
      - torch==2.16.0
