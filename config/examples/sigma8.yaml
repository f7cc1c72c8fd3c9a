# Which order tells two amplitudes of clustering apart?
#   snakemake --cores all all --configfile config/examples/sigma8.yaml
cosmologies:
  sigma8_low: {sigma8: 0.82}
  sigma8_high: {sigma8: 0.86}
sources:
  sigma8_low: {kind: lightcone, cosmology: sigma8_low}
  sigma8_high: {kind: lightcone, cosmology: sigma8_high}
datasets:
  sigma8_low: {source: sigma8_low, smoothing: 10}
  sigma8_high: {source: sigma8_high, smoothing: 10}
experiments:
  sigma8: {title: σ8 = 0.82 against 0.86, classes: [sigma8_low, sigma8_high]}
