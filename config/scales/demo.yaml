# The paper's map and filter sizes, with an eighth of its maps and fewer trials.
# Experiments side by side use a laptop's cores better than one at a time on all of them.
threads: 1

defaults:
  flat_gaussian: {maps: 1500}
  random_sky: {nside: 512, skies: 16, skies_per_shard: 16}
  lightcone: {nside: 512, skies: 20, skies_per_shard: 10}
  nbody: {particles: 80, simulations: 20, simulations_per_shard: 10}
  nbody_boxes: {particles: 64, side: 32, box_size: 256, simulations: 80, simulations_per_shard: 40}
  lightcone_design: {nside: 256, skies: 128, skies_per_shard: 8}
  experiment:
    trials: 4
    epochs: 6
    # Smaller batches give these fewer maps half the paper's number of steps in an epoch.
    batch_size: 64
    split: {validation: 0.17, test: 0.3}

# Each sky of the design has its own cosmology, so its maps are coarser than the paper's.
datasets:
  design_noiseless: &coarse {smoothing: 20, patches: {side: 100, pixel_arcmin: 12}}
  design_stage4: *coarse

experiments:
  w0_tuned_order:
    trials: 3
  w0_tuned_size:
    trials: 3
  w0_tuned_filters:
    trials: 3
    search: {filters: [1, 3]}
