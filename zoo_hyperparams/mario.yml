# Super Mario Bros with PPO. Needs the mario extra.
mario:
  policy: ProcgenCnnPolicy
  policy_kwargs: {features_extractor_class: nature_cnn}
  env_kwargs: {stages: [1-1], test_stages: [2-1], moves: right_only}
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.MaxAndSkipEnv: {skip: 4}
    - stable_baselines3.common.atari_wrappers.WarpFrame
    - gymnasium.wrappers.TimeLimit: {max_episode_steps: 1000}
    - sb3_fruitbot.AllowBacktracking
    - sb3_fruitbot.ScaleReward: {scale: 0.02}
  frame_stack: 4
  evaluation: {every: 40_960, validation_episodes: 5, test_episodes: 30}
  n_timesteps: 81_920
  n_envs: 8
  n_steps: 64
  batch_size: 128
  n_epochs: 3
  learning_rate: lin_4e-4
  ent_coef: 0.01
  gamma: 0.9
  gae_lambda: 0.9
