# Runs every rule on tiny maps. Its accuracies mean nothing.
threads: 1

defaults:
  flat_gaussian: {side: 32, maps: 120}
  random_sky: {nside: 64, skies: 6, skies_per_shard: 6}
  lightcone: {nside: 64, skies: 6, skies_per_shard: 6}
  nbody: {particles: 16, side: 32, pixel_arcmin: 36, simulations: 6, simulations_per_shard: 6, calibrations: 2, steps: 5}
  nbody_boxes: {particles: 16, side: 16, box_size: 128, simulations: 24, simulations_per_shard: 24, steps: 4}
  lightcone_design: {nside: 32, skies: 24, skies_per_shard: 12}
  inference: {size: 7, order: 3, resamples: 20}
  dataset:
    patches: {side: 32, pixel_arcmin: 36}
  experiment:
    model: {size: 7}
    trials: 2
    epochs: 3
    batch_size: 64
    resamples: 20
    split: {validation: 0.25, test: 0.34}

datasets:
  design_noiseless: &coarse {patches: {side: 12, pixel_arcmin: 100}}
  design_stage4: *coarse

experiments:
  w0_tuned_size:
    search: {size: [3, 7]}
  w0_tuned_filters:
    search: {size: [3, 7], filters: [1, 2]}
