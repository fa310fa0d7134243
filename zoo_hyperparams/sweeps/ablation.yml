# Which parts of the default recipe earn their place, and whether the CS182 study's ideas add to it.
frames: 400_000
seeds: [1, 2, 3]
set: {evaluation: {every: 0, test_episodes: 125}}
variants:
  default: {}
  gmm: {policy_kwargs.value_head: gmm}
  lstm: {algo: ppo_lstm}
  lbmdp: {policy_kwargs.value_head: lbmdp}
  scaled_entropy: {callback: [sb3_fruitbot.ScaledEntropyCallback]}
  no_penalty: {vec_env_wrapper.VecCrashPenalty.penalty: 0}
  uncentered: {policy_kwargs.features_extractor_class: column_cnn}
  # The default network finds the robot by its colour, so grey frames are tried on the one that does not.
  uncentered_gray: {policy_kwargs.features_extractor_class: column_cnn, policy_kwargs.augmentation: gray}
