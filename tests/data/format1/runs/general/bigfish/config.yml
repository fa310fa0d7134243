!!python/object/apply:collections.OrderedDict
- - - batch_size
    - 32
  - - ent_coef
    - 0.01
  - - env_kwargs
    - distribution_mode: easy
      num_levels: 200
      start_level: 0
  - - evaluation
    - every: 0
      test_episodes: 2
  - - gae_lambda
    - 0.8
  - - gamma
    - 0.97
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
  - - normalize
    - norm_obs: false
  - - policy
    - ProcgenCnnPolicy
  - - policy_kwargs
    - augmentation:
      - flip
      - crop
      drac_coef: 0.1
      features_extractor_class: column_cnn
      features_extractor_kwargs:
        channels: 4
        column_dim: 8
        features_dim: 16
      optimizer_class: muon
      optimizer_kwargs:
        matrix_lr_scale: 10
        weight_decay: 0.03
  - - vec_env_wrapper
    - - sb3_fruitbot.VecTimedActions:
          actions:
          - - 0
            - 4
          - - 1
            - 4
          - - 2
            - 4
          - - 3
            - 4
          - - 4
            - 4
          - - 5
            - 4
          - - 6
            - 4
          - - 7
            - 4
          - - 8
            - 4
          - - 9
            - 4
          - - 10
            - 4
          - - 11
            - 4
          - - 12
            - 4
          - - 13
            - 4
          - - 14
            - 4
          - - 1
            - 1
          - - 3
            - 1
          - - 5
            - 1
          - - 7
            - 1
          n_frames: 4
  - - vf_coef
    - 1.0
