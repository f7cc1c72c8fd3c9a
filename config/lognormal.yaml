# The nine w0 experiments on the lognormal lightcone, in place of the N-body maps:
#
#   snakemake --cores all all --configfile config/lognormal.yaml

sources:
  w0_minus: {kind: lightcone, cosmology: w0_minus}
  w0_plus: {kind: lightcone, cosmology: w0_plus}
