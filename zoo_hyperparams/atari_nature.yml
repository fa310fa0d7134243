# Atari with PPO, curiosity, and the Nature network in every entry. Needs the atari extra.
breakout-icm: &curious
  policy: ProcgenCnnPolicy
  policy_kwargs: {features_extractor_class: nature_cnn}
  env_wrapper:
    - &atari
      stable_baselines3.common.atari_wrappers.AtariWrapper:
        {noop_max: 30, frame_skip: 4, action_repeat_probability: 0.25, screen_size: 84, terminal_on_life_loss: false}
    - &time_limit
      gymnasium.wrappers.TimeLimit: {max_episode_steps: 4500}
  frame_stack: 4
  normalize: {norm_obs: false}
  callback:
    - sb3_fruitbot.CuriosityCallback: {weight: 0.01, n_updates: 8, layers: [256]}
  evaluation: {every: 102_400, validation_episodes: 10, test_episodes: 30}
  n_timesteps: 1_024_000
  n_envs: 8
  n_steps: 128
  batch_size: 256
  n_epochs: 4
  learning_rate: lin_2.5e-4
  clip_range: 0.1
  ent_coef: 0.01

breakout-tv-icm:
  <<: *curious
  env_wrapper:
    - *atari
    - *time_limit
    - sb3_fruitbot.NoisyTV: {size: 12, remote: 0}

# The game's score is logged, and never learnt from.
breakout-icm-only:
  <<: *curious
  callback:
    - sb3_fruitbot.CuriosityCallback: {weight: 0.01, extrinsic_weight: 0, n_updates: 8, layers: [256]}

montezuma-icm:
  <<: *curious
  callback:
    - sb3_fruitbot.CuriosityCallback: {weight: 0.01, n_updates: 8, layers: [256]}
    - sb3_fruitbot.RoomCountCallback
