# Atari with PPO and curiosity. Needs the atari extra.
breakout-icm: &fast
  policy: ProcgenCnnPolicy
  # This network looks at what changes between frames, which makes a ball of two pixels stand out.
  policy_kwargs: {features_extractor_class: motion_cnn, ortho_init: false, optimizer_class: muon, mixed_precision: auto}
  env_wrapper:
    - &each_life
      stable_baselines3.common.atari_wrappers.AtariWrapper:
        {noop_max: 30, frame_skip: 4, action_repeat_probability: 0.25, screen_size: 84, terminal_on_life_loss: true}
    - &time_limit
      gymnasium.wrappers.TimeLimit: {max_episode_steps: 4500}
  frame_stack: 2
  normalize: {norm_obs: false}
  callback:
    # A bonus that was always positive would pay for never serving the ball.
    - sb3_fruitbot.CuriosityCallback: {weight: 0.01, n_updates: 1, layers: [256], normalize_features: true, standardize: true}
  evaluation: &evaluation {every: 102_400, validation_episodes: 10, test_episodes: 30}
  n_timesteps: 204_800
  n_envs: 16
  n_steps: 32
  batch_size: 128
  n_epochs: 1
  gamma: 0.98
  gae_lambda: 0.85
  learning_rate: lin_0.0015
  ent_coef: 0.01

breakout-tv-icm:
  <<: *fast
  env_wrapper:
    - *each_life
    - *time_limit
    - sb3_fruitbot.NoisyTV: {size: 12, remote: 0}

# The game's score is logged, and never learnt from. Nor does a lost life end the episode, since that would be a reward too.
breakout-icm-only: &exploring
  policy: ProcgenCnnPolicy
  policy_kwargs: {features_extractor_class: nature_cnn}
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper:
        {noop_max: 30, frame_skip: 4, action_repeat_probability: 0.25, screen_size: 84, terminal_on_life_loss: false}
    - *time_limit
  frame_stack: 4
  normalize: {norm_obs: false}
  callback:
    - sb3_fruitbot.CuriosityCallback: {weight: 0.01, extrinsic_weight: 0, n_updates: 8, layers: [256]}
  evaluation: *evaluation
  n_timesteps: 1_024_000
  n_envs: 8
  n_steps: 128
  batch_size: 256
  n_epochs: 4
  learning_rate: lin_2.5e-4
  clip_range: 0.1
  ent_coef: 0.01

montezuma-icm:
  <<: *exploring
  callback:
    - sb3_fruitbot.CuriosityCallback: {weight: 0.01, n_updates: 8, layers: [256]}
    - sb3_fruitbot.RoomCountCallback
