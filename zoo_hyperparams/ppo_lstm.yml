# The default for --algo ppo_lstm: the fast FruitBot recipe with an LSTM.
fruitbot:
  policy: MirrorCnnLstmPolicy
  policy_kwargs:
    features_extractor_class: robot_centered_cnn
    net_arch: []
    lstm_hidden_size: 128
    optimizer_class: muon
    optimizer_kwargs: {matrix_lr_scale: 10, weight_decay: 0.03}
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  vec_env_wrapper:
    - sb3_fruitbot.VecMirror
    - sb3_fruitbot.VecTimedActions:
        n_frames: 4
        # [key, frames held]: left, stay, right
        actions: [[1, 3], [1, 2], [1, 1], [4, 0], [7, 1], [7, 2], [7, 3]]
    - sb3_fruitbot.VecCrashPenalty: {penalty: 12, reward_scale: 0.25}
  n_timesteps: 1_249_280  # Decisions: the most whole rollouts within 5M game frames.
  n_envs: 128
  n_steps: 16
  batch_size: 512
  n_epochs: 2
  gamma: 0.93
  gae_lambda: 0.6
  learning_rate: lin_0.003
  ent_coef: 0.02
  vf_coef: 2.0
