# Your own flat maps. A path is a file, a folder or a glob: see docs/inputs.md.
# Add `groups: N` where each run of N maps comes from one simulation.
#   snakemake --cores all all --configfile config/examples/own_maps.yaml
sources:
  model_a: {kind: flat_files, path: maps/model_a.npy, pixel_arcmin: 2}
  model_b: {kind: flat_files, path: maps/model_b.npy, pixel_arcmin: 2}
datasets:
  model_a: {source: model_a}
  model_b: {source: model_b}
experiments:
  own_maps: {title: Model A against model B, classes: [model_a, model_b]}
