!!python/object/apply:collections.OrderedDict
- - - buffer_size
    - 200
  - - env_kwargs
    - {}
  - - evaluation
    - every: 0
      test_episodes: 2
  - - learning_starts
    - 32
  - - n_timesteps
    - 128
  - - policy
    - DoubleDuelingPolicy
  - - policy_kwargs
    - {}
