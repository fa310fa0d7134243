!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 32
  - - ent_coef
    - 0.02
  - - env_kwargs
    - distribution_mode: easy
      num_levels: 200
      start_level: 0
  - - evaluation
    - every: 0
      test_episodes: 2
  - - gae_lambda
    - 0.6
  - - gamma
    - 0.93
  - - learning_rate
    - lin_0.003
  - - n_envs
    - 4
  - - n_epochs
    - 2
  - - n_steps
    - 16
  - - n_timesteps
    - 128
  - - policy
    - MirrorCnnPolicy
  - - policy_kwargs
    - features_extractor_class: robot_centered_cnn
      features_extractor_kwargs:
        column_dim: 4
        features_dim: 16
        patch_dims:
        - 16
        - 4
      net_arch: []
      optimizer_class: muon
      optimizer_kwargs:
        matrix_lr_scale: 10
        weight_decay: 0.03
      value_head: gmm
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
      - sb3_fruitbot.VecCrashPenalty:
          penalty: 12
          reward_scale: 0.25
  - - vf_coef
    - 2.0
