# The paper's maps (split 90/10) and trials, and at least 2000 further maps a class for testing.
# A sky gives 58 maps.
threads: 4

defaults:
  flat_gaussian: {maps: 7000}
  random_sky: {nside: 2048, skies: 122, skies_per_shard: 10}
  lightcone: {nside: 1024, skies: 135, skies_per_shard: 5}
  experiment:
    trials: 20
    epochs: 100
    batch_size: 256
    # 35 of 135 skies, which leaves 100: the paper's 5800 maps.
    split: {validation: 0.1, test: 0.26}

experiments:
  gaussian:
    split: {test: 2000}
  lognormal:
    split: {test: 35}
