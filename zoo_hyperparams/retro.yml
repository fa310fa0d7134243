# Gym Retro with PPO, on the free game that stable-retro ships. Needs the retro extra.
retro:
  policy: ProcgenCnnPolicy
  policy_kwargs: {features_extractor_class: column_cnn, optimizer_class: muon}
  env_kwargs: {game: Airstriker-Genesis-v0}
  env_wrapper:
    # B fires when it goes down, so there are moves without it too.
    - sb3_fruitbot.ButtonCombos: {combos: [[], [LEFT], [RIGHT], [B], [LEFT, B], [RIGHT, B]]}
    - stable_baselines3.common.atari_wrappers.MaxAndSkipEnv: {skip: 4}
    - stable_baselines3.common.atari_wrappers.WarpFrame
    - gymnasium.wrappers.TimeLimit: {max_episode_steps: 4500}
    - sb3_fruitbot.AllowBacktracking
    - sb3_fruitbot.ScaleReward: {scale: 0.05}
  frame_stack: 4
  evaluation: {every: 64_000, validation_episodes: 5, test_episodes: 30}
  n_timesteps: 256_000
  n_envs: 8
  n_steps: 32
  batch_size: 128
  n_epochs: 2
  learning_rate: lin_0.0015
  ent_coef: 0.01
  gamma: 0.98
  gae_lambda: 0.85
