# What each new part of the general recipe is worth: sb3-fruitbot sweep benchmarks/sweeps/parts.yml
# The whole recipe's runs are those of procgen16, and its players need no new run: sb3-fruitbot evaluate RUN --player none
conf: general
seeds: [1]
set:
  evaluation: {every: 0, test_episodes: 1000}
variants:
  no_symmetry:
    policy_kwargs.features_extractor_class: player_centered_cnn
    policy_kwargs.features_extractor_kwargs: {depths: [48, 96]}
  no_foresight: {policy_kwargs.objectives.PredictChanges: null}
  narrow: {policy_kwargs.features_extractor_kwargs: {depths: [32, 64]}}
grid:
  env: [bigfish, dodgeball, miner, starpilot]
