# Generalisation across games: one agent trains on twelve, and is also scored on the other four.
conf: general
env: all
frames: 24_000_000
seeds: [1]
set:
  env_kwargs.test_games: [caveflyer, chaser, climber, leaper]
  evaluation: {every: 2_998_272, validation_episodes: 50, test_episodes: 200}
variants:
  general: {}
