# Which order tells evolving dark energy from a cosmological constant, in a Stage IV survey?
#   snakemake --cores all all --configfile config/examples/w0_wa.yaml
cosmologies:
  constant: {w0: -1, wa: 0}
  evolving: {w0: -0.75, wa: -0.6}
sources:
  constant: {kind: lightcone, cosmology: constant}
  evolving: {kind: lightcone, cosmology: evolving}
datasets:
  constant: {source: constant, smoothing: 10, noise: stage4}
  evolving: {source: evolving, smoothing: 10, noise: stage4}
experiments:
  w0_wa: {title: Λ against evolving dark energy, classes: [constant, evolving]}
