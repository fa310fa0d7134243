# Snake with PPO. Needs no extra.
snake:
  policy: MlpPolicy
  env_kwargs: {size: 16}
  evaluation: {every: 20_480, validation_episodes: 20, test_episodes: 100}
  n_timesteps: 307_200
  n_envs: 16
  n_steps: 128
  batch_size: 512
  n_epochs: 4
  learning_rate: lin_0.003
  gamma: 0.97
  gae_lambda: 0.9
