# Super Mario Bros with A2C, SB3's own policy and RMSprop. Needs the mario extra.
mario:
  policy: CnnPolicy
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
  n_envs: 4
  n_steps: 16
  learning_rate: 3e-4
  ent_coef: 0.01
  gamma: 0.9
