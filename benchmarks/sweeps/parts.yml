# What each part of the general recipe is worth, and other methods on top of it: sb3-fruitbot sweep benchmarks/sweeps/parts.yml
# Without its memory, a model needs no new run: sb3-fruitbot evaluate RUN --player none
conf: general
frames: 2_000_000
seeds: [1]
set:
  evaluation: {every: 0, test_episodes: 1000}
variants:
  general: {}
  no_steering: {policy_kwargs.features_extractor_kwargs.steering: false}
  no_query: {policy_kwargs.features_extractor_kwargs.query: false}
  no_locator: {policy_kwargs.features_extractor_class: motion_cnn}
  no_taps:
    vec_env_wrapper.VecTimedActions.actions: [
      [0, 2], [1, 2], [2, 2], [3, 2], [4, 2], [5, 2], [6, 2], [7, 2], [8, 2],
      [9, 2], [10, 2], [11, 2], [12, 2], [13, 2], [14, 2],
    ]
  every_frame: {conf: general_every_frame}
  gmm: {policy_kwargs.value_head: gmm}
  plr: {callback+: [{sb3_fruitbot.LevelReplayCallback: {temperature: 1.0}}]}
  ppg: {algorithm: sb3_fruitbot.ProcgenPPG, n_policy_updates: 8, n_aux_epochs: 1, aux_batch_size: 256}
grid:
  env: [dodgeball, miner, plunder]
