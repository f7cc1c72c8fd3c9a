# The paper's experiments. README.md, beside this file, explains each key.
# Sizes are in scales/, and whatever you pass with --configfile or --config goes on top.

scale: demo
seed: 0

# Bulk data goes under scratch: skies, map stores, tuning journals and checkpoints.
results: results
scratch: scratch

# The experiments in which `snakemake baselines` sets C3NN against its rivals.
baselines: [w0_fwhm10, w0_fwhm30, w0_des_y3]

# For `snakemake --profile slurm`. null leaves the choice to the cluster.
cluster:
  account: null
  partition: null
  gpu_partition: gpu
  gpu: true # false on a cluster with no GPUs

# Parameters that are left out take CosmoGridV1's fiducial values.
cosmologies:
  section_3: {omega_m: 0.279, omega_b: 0.046, h: 0.7, sigma8: 0.82, ns: 0.97, neutrino_mass: 0}
  fiducial: {}
  w0_minus: {w0: -1.05}
  w0_plus: {w0: -0.95}

surveys:
  des_y3: {redshifts: des_y3, ellipticity: 0.255, density: [1.476, 1.479, 1.484, 1.461]}
  stage4: {redshifts: des_y3, ellipticity: 0.255, density: 7.5}

sources:
  length5: {kind: flat_gaussian, length: 5}
  length20: {kind: flat_gaussian, length: 20}
  gaussian_sky: {kind: random_sky, distribution: gaussian, cosmology: section_3}
  lognormal_sky: {kind: random_sky, distribution: lognormal, cosmology: section_3}
  w0_minus: {kind: nbody, cosmology: w0_minus}
  w0_plus: {kind: nbody, cosmology: w0_plus}
  design:
    kind: lightcone_design
    cosmology: fiducial
    ranges: {omega_m: [0.15, 0.45], sigma8: [0.6, 1.05], w0: [-1.6, -0.5]}

# smoothing is a Gaussian beam's FWHM in arcminutes.
datasets:
  length5: {source: length5}
  length20: {source: length20}
  gaussian_sky: {source: gaussian_sky}
  lognormal_sky: {source: lognormal_sky}
  w0_minus_fwhm40: {source: w0_minus, smoothing: 40}
  w0_plus_fwhm40: {source: w0_plus, smoothing: 40}
  w0_minus_fwhm30: {source: w0_minus, smoothing: 30}
  w0_plus_fwhm30: {source: w0_plus, smoothing: 30}
  w0_minus_fwhm20: {source: w0_minus, smoothing: 20}
  w0_plus_fwhm20: {source: w0_plus, smoothing: 20}
  w0_minus_fwhm10: {source: w0_minus, smoothing: 10}
  w0_plus_fwhm10: {source: w0_plus, smoothing: 10}
  w0_minus_des_y3: {source: w0_minus, smoothing: 10, noise: des_y3}
  w0_plus_des_y3: {source: w0_plus, smoothing: 10, noise: des_y3}
  w0_minus_stage4: {source: w0_minus, smoothing: 10, noise: stage4}
  w0_plus_stage4: {source: w0_plus, smoothing: 10, noise: stage4}
  design_noiseless: {source: design, smoothing: 10}
  design_stage4: {source: design, smoothing: 10, noise: stage4}

# What `snakemake inference` infers the parameters of.
inferences:
  stage4: {title: Stage IV noise, dataset: design_stage4}
  noiseless: {title: No noise, dataset: design_noiseless}

# Unless an entry or its scale says otherwise: one 31 x 31 filter, order 4, tuned.
experiments:
  gaussian:
    title: Gaussian fields of two correlation lengths
    classes: [length5, length20]
    labels: [length 5, length 20]
    model: {order: 3}
  lognormal:
    title: Gaussian against lognormal
    classes: [gaussian_sky, lognormal_sky]
    labels: [Gaussian, lognormal]
  w0_fwhm40:
    title: 40′ smoothing
    classes: [w0_minus_fwhm40, w0_plus_fwhm40]
    labels: &w0 [w0 = −1.05, w0 = −0.95]
  w0_fwhm30:
    title: 30′ smoothing
    classes: [w0_minus_fwhm30, w0_plus_fwhm30]
    labels: *w0
  w0_fwhm20:
    title: 20′ smoothing
    classes: [w0_minus_fwhm20, w0_plus_fwhm20]
    labels: *w0
  w0_fwhm10:
    title: 10′ smoothing
    classes: [w0_minus_fwhm10, w0_plus_fwhm10]
    labels: *w0
  w0_tuned_order:
    title: 10′, order tuned
    classes: [w0_minus_fwhm10, w0_plus_fwhm10]
    labels: *w0
    search: {order: [3, 8]}
  w0_tuned_size:
    title: 10′, order and size tuned
    classes: [w0_minus_fwhm10, w0_plus_fwhm10]
    labels: *w0
    search: {order: [3, 8], size: [11, 55]}
  w0_tuned_filters:
    title: 10′, order, size and filters tuned
    classes: [w0_minus_fwhm10, w0_plus_fwhm10]
    labels: *w0
    search: {order: [3, 8], size: [11, 55], filters: [1, 5]}
  w0_des_y3:
    title: 10′, DES Y3 noise
    classes: [w0_minus_des_y3, w0_plus_des_y3]
    labels: *w0
  w0_stage4:
    title: 10′, Stage IV noise
    classes: [w0_minus_stage4, w0_plus_stage4]
    labels: *w0
