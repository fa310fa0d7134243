# Super Mario Bros with double, dueling DQN whose two streams have no hidden layers. Needs the mario extra.
mario:
  policy: DoubleDuelingPolicy
  policy_kwargs: {features_extractor_class: nature_cnn}
  env_kwargs: {stages: [1-1], test_stages: [2-1], moves: simple}
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.MaxAndSkipEnv: {skip: 8}
    - stable_baselines3.common.atari_wrappers.WarpFrame
    - gymnasium.wrappers.TimeLimit: {max_episode_steps: 500}
    - sb3_fruitbot.AllowBacktracking
    - sb3_fruitbot.ScaleReward: {scale: 0.02}
  frame_stack: 4
  evaluation: {every: 64_000, validation_episodes: 5, test_episodes: 30}
  n_timesteps: 64_000
  buffer_size: 20_000
  learning_starts: 1000
  batch_size: 32
  train_freq: 4
  target_update_interval: 1000
  learning_rate: 2.5e-4
  gamma: 0.9
  exploration_fraction: 0.3
  exploration_final_eps: 0.05
