!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 32
  - - env_kwargs
    - distribution_mode: easy
      num_levels: 200
      start_level: 0
  - - evaluation
    - every: 0
      test_episodes: 2
  - - learning_rate
    - lin_0.002
  - - n_envs
    - 4
  - - n_epochs
    - 2
  - - n_steps
    - 16
  - - n_timesteps
    - 128
  - - policy
    - PlannerPolicy
  - - policy_kwargs
    - distribution_mode: easy
      optimizer_class: muon
      optimizer_kwargs:
        matrix_lr_scale: 10
        weight_decay: 0.03
  - - vec_env_wrapper
    - - sb3_fruitbot.VecMirror
      - sb3_fruitbot.VecTimedActions:
          actions:
          - - 1
            - 3
          - - 1
            - 2
          - - 1
            - 1
          - - 4
            - 0
          - - 7
            - 1
          - - 7
            - 2
          - - 7
            - 3
          n_frames: 4
