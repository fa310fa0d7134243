# Gymnasium's MountainCar with PPO and curiosity (--env mountaincar). Every step costs 1 until the goal is reached.
mountaincar:
  task: gymnasium.make
  env_kwargs: {id: MountainCar-v0}
  env_wrapper:
    - gymnasium.wrappers.RescaleObservation: {min_obs: -1.0, max_obs: 1.0}
  policy: MlpPolicy
  normalize: {norm_obs: false}
  callback:
    - sb3_fruitbot.CuriosityCallback:
        {weight: 0.03, n_updates: 8, layers: [64, 32], normalize_features: true, standardize: true}
  evaluation: {every: 0, test_episodes: 100}
  n_timesteps: 61_440
  n_envs: 32
  n_steps: 64
  batch_size: 512
  n_epochs: 4
  learning_rate: 0.002
  gamma: 0.99
  gae_lambda: 0.95
