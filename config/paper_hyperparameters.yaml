# The winners of the paper's tuning (Gong et al. 2024, Tables 1-5), fixed in place of ours:
#   snakemake --cores all all --configfile config/paper_hyperparameters.yaml
# The paper gives none for w0_tuned_filters or the two noisy rows, so those are still tuned.
experiments:
  gaussian: # Table 1
    hyperparameters: {gamma: 2.33, learning_rate: 0.47, phi: 0.02, optimizer: Adam}
  lognormal: # Table 2
    hyperparameters: {gamma: 0.0026, learning_rate: 0.15, phi: 0.66, optimizer: RMSprop}
  w0_fwhm40: # Table 3
    hyperparameters: {gamma: 0.06, learning_rate: 0.018, phi: 0.58, optimizer: Adam}
  w0_fwhm30:
    hyperparameters: {gamma: 1.10, learning_rate: 0.041, phi: 0.24, optimizer: Adam}
  w0_fwhm20:
    hyperparameters: {gamma: 0.0023, learning_rate: 0.043, phi: 0.34, optimizer: Adam}
  w0_fwhm10:
    hyperparameters: {gamma: 0.0022, learning_rate: 0.064, phi: 0.14, optimizer: Adam}
  w0_tuned_order: # Table 4
    model: {order: 6}
    hyperparameters: {gamma: 0.0039, learning_rate: 0.18, phi: 0.75, optimizer: Adam}
  w0_tuned_size: # Table 5
    model: {size: 11, order: 8}
    hyperparameters: {gamma: 0.002, learning_rate: 0.019, phi: 0.93, optimizer: Adam}
