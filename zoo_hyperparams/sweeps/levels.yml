# Generalisation across levels: how the gap closes as the training levels grow in number.
conf: general
seeds: [1]
set:
  evaluation: {every: 0, test_episodes: 1000}
variants:
  general: {}
grid:
  env: [ninja, dodgeball]
  env_kwargs.num_levels: [50, 100, 200, 500]
