# One recipe for every pixel game: the default for all but FruitBot (--algo ppo).
procgen: &general
  policy: ProcgenCnnPolicy
  policy_kwargs:
    features_extractor_class: symmetric_cnn
    ortho_init: false
    optimizer_class: muon
    optimizer_kwargs: {matrix_lr_scale: 10, weight_decay: 0.03, min_side: 20}  # The layers with 19 outputs stay with Adam.
    objectives:
      - sb3_fruitbot.PredictLastAction: {weight: 0.3}
      - sb3_fruitbot.PredictEvents: {weight: 3.0}
      - sb3_fruitbot.PredictChanges: {weight: 1.0}
    mixed_precision: auto
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  vec_env_wrapper:
    - sb3_fruitbot.VecTimedActions:
        n_frames: 2
        # [key, frames held]: each of the 15 keys for both frames, and each arrow for one
        actions: [
          [0, 2], [1, 2], [2, 2], [3, 2], [4, 2], [5, 2], [6, 2], [7, 2], [8, 2],
          [9, 2], [10, 2], [11, 2], [12, 2], [13, 2], [14, 2],
          [1, 1], [3, 1], [5, 1], [7, 1],
        ]
  frame_stack: 2
  normalize: {norm_obs: false}
  callback:
    - sb3_fruitbot.LossPenaltyCallback: {scale: 3.0}
  player:
    - sb3_fruitbot.AvoidRepeatsPlayer: {penalty: 3.0}
    - sb3_fruitbot.TemperaturePlayer: {temperature: 0.33}
  n_timesteps: 999_424  # Decisions: the most whole rollouts within 2M game frames.
  n_envs: 64
  n_steps: 32
  batch_size: 256
  n_epochs: 1
  gamma: 0.98
  gae_lambda: 0.85
  learning_rate: lin_0.0015
  ent_coef: 0.01
  vf_coef: 0.5

# The other families of games differ only in how their frames and keys are handled.
atari:
  <<: *general
  env_kwargs: {frameskip: 1}
  vec_env_wrapper: []
  env_wrapper:
    - sb3_fruitbot.AtariHandling: {frame_skip: 4, size: 64}
  evaluation: {every: 249_856, validation_episodes: 8, test_episodes: 30}

default:
  <<: *general
  env_kwargs: {}
  vec_env_wrapper: []
  env_wrapper:
    - sb3_fruitbot.DiscreteActions
    - gymnasium.wrappers.RepeatAction: {num_repeats: 2}
    - sb3_fruitbot.ShrinkFrames: {size: 64, enlarge: true}
