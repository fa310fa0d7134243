# Super Mario Bros with A2C. Add --vec-env subproc for a worker process per env. Needs the mario extra.
mario:
  policy: ProcgenCnnPolicy
  policy_kwargs: {features_extractor_class: column_cnn, optimizer_class: muon}
  env_kwargs: {stages: [1-1], test_stages: [2-1], moves: simple}
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.MaxAndSkipEnv: {skip: 8}
    - stable_baselines3.common.atari_wrappers.WarpFrame
    - gymnasium.wrappers.TimeLimit: {max_episode_steps: 500}
    - sb3_fruitbot.AllowBacktracking
    - sb3_fruitbot.ScaleReward: {scale: 0.02}
  frame_stack: 4
  evaluation: {every: 64_000, validation_episodes: 5, test_episodes: 30}
  n_timesteps: 40_960
  n_envs: 16
  n_steps: 8
  learning_rate: lin_0.002
  normalize_advantage: true
  ent_coef: 0.01
  vf_coef: 1.0
  gamma: 0.9
  gae_lambda: 0.8
