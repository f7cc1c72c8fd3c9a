# The paper's maps (split 90/10) and trials, and at least 2000 further maps a class for testing.
# A sky gives 58 maps.
# With more cores than experiments, or on a cluster, give each job more: --config threads=4
threads: 1

defaults:
  flat_gaussian: {maps: 7000}
  # A sky's cost grows as lmax³. A 10′ beam passes under 3% of the power at ℓ = 1536.
  random_sky: {nside: 2048, lmax: 2048, skies: 122, skies_per_shard: 16}
  lightcone: {nside: 1024, lmax: 1536, skies: 135, skies_per_shard: 15}
  nbody: {particles: 128, simulations: 54, simulations_per_shard: 6, patches: 145}
  nbody_boxes: {particles: 128, side: 64, box_size: 512, simulations: 200, simulations_per_shard: 20}
  lightcone_design: {nside: 1024, lmax: 1536, skies: 256, skies_per_shard: 8}
  experiment:
    trials: 20
    # The paper allows 100. Its fixed models all have φ < 0.7, and stand still well before 20.
    epochs: 20
    batch_size: 256
    # 35 of 135 skies, or 14 of 54 simulations, which leaves the paper's 5800 maps.
    split: {validation: 0.1, test: 0.26}

experiments:
  gaussian:
    split: {test: 2000}
  lognormal:
    split: {test: 35}
