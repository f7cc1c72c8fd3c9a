# Which order tells apart two N-body universes of one S8?
#   snakemake --cores all all validation --configfile config/examples/omega_m.yaml
cosmologies:
  sparse: {omega_m: 0.26, sigma8: 0.84}
  dense: {omega_m: 0.32, sigma8: 0.757}
sources:
  sparse: {kind: nbody, cosmology: sparse}
  dense: {kind: nbody, cosmology: dense}
datasets:
  sparse: {source: sparse, smoothing: 10, noise: stage4}
  dense: {source: dense, smoothing: 10, noise: stage4}
experiments:
  omega_m: {title: Ωm = 0.26 against 0.32, classes: [sparse, dense]}
