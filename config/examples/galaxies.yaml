# What do two samples of lens galaxies add to a Stage IV survey's convergence?
#   snakemake --cores all all validation --configfile config/examples/galaxies.yaml --config only=lensing,galaxies
sources:
  lenses_w0_minus:
    kind: nbody
    cosmology: w0_minus
    galaxies: &lenses
      - {redshift: 0.4, bias: 1.4, density: 1}
      - {redshift: 0.7, bias: 1.7, density: 1}
  lenses_w0_plus: {kind: nbody, cosmology: w0_plus, galaxies: *lenses}
datasets:
  lensing_w0_minus: {source: lenses_w0_minus, smoothing: 10, noise: stage4, channels: matter}
  lensing_w0_plus: {source: lenses_w0_plus, smoothing: 10, noise: stage4, channels: matter}
  galaxies_w0_minus: {source: lenses_w0_minus, smoothing: 10, noise: stage4}
  galaxies_w0_plus: {source: lenses_w0_plus, smoothing: 10, noise: stage4}
experiments:
  lensing:
    title: Convergence alone
    classes: [lensing_w0_minus, lensing_w0_plus]
    labels: &w0 [w0 = −1.05, w0 = −0.95]
    trainer: gauss_newton
  galaxies:
    title: Convergence and galaxy counts
    classes: [galaxies_w0_minus, galaxies_w0_plus]
    labels: *w0
    trainer: gauss_newton
    reference: lensing
