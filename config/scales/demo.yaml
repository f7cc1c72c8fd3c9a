# The paper's map and filter sizes, with a fifth of its maps and fewer trials.
threads: 2

defaults:
  flat_gaussian: {maps: 1500}
  random_sky: {nside: 512, skies: 16, skies_per_shard: 16}
  lightcone: {nside: 512, skies: 24, skies_per_shard: 12}
  experiment:
    trials: 8
    epochs: 12
    # Smaller batches give these fewer maps nearly the paper's number of steps in an epoch.
    batch_size: 64
    split: {validation: 0.17, test: 0.25}

experiments:
  w0_tuned_order:
    trials: 6
  w0_tuned_size:
    trials: 6
  w0_tuned_filters:
    trials: 4
    search: {filters: [1, 3]}
