# Super Mario Bros with double, dueling DQN. Needs the mario extra.
mario:
  policy: DoubleDuelingPolicy
  policy_kwargs:
    features_extractor_class: column_cnn
    net_arch: [128]  # A hidden layer in each stream.
    optimizer_class: muon
  env_kwargs: {stages: [1-1], test_stages: [2-1], moves: simple}
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.MaxAndSkipEnv: {skip: 8}
    - stable_baselines3.common.atari_wrappers.WarpFrame
    - gymnasium.wrappers.TimeLimit: {max_episode_steps: 500}
    - sb3_fruitbot.AllowBacktracking
    - sb3_fruitbot.ScaleReward: {scale: 0.02}
  frame_stack: 4
  # It plays greedily in a game with no randomness, so all its episodes on a stage are the same.
  evaluation: {every: 64_000, validation_episodes: 1, test_episodes: 1}
  n_timesteps: 19_200
  buffer_size: 20_000
  learning_starts: 500
  batch_size: 64
  train_freq: 8
  n_steps: 3
  target_update_interval: 400
  learning_rate: lin_0.0005
  gamma: 0.9
  exploration_fraction: 0.3
  exploration_final_eps: 0.05
