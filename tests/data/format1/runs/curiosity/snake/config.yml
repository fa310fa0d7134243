!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 32
  - - callback
    - - sb3_fruitbot.CuriosityCallback:
          batch_size: 16
          layers:
          - 8
          n_updates: 2
  - - env_kwargs
    - size: 16
  - - evaluation
    - every: 0
      test_episodes: 2
  - - gae_lambda
    - 0.9
  - - gamma
    - 0.97
  - - learning_rate
    - lin_0.003
  - - n_envs
    - 4
  - - n_epochs
    - 4
  - - n_steps
    - 16
  - - n_timesteps
    - 128
  - - policy
    - MlpPolicy
  - - policy_kwargs
    - {}
