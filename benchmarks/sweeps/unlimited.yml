# The general recipe on unlimited easy levels, for 2M frames a game: sb3-fruitbot sweep benchmarks/sweeps/unlimited.yml
conf: general
seeds: [1]
set:
  env_kwargs.num_levels: 0
  evaluation: {every: 249_856, validation_episodes: 100, test_episodes: 1000}
variants:
  general: {}
grid:
  env: [fruitbot, starpilot, maze]
