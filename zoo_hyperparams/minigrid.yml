# MiniGrid with PPO and curiosity. Needs the minigrid extra.
minigrid-doorkey: &plain
  policy: ProcgenCnnPolicy
  policy_kwargs:
    features_extractor_class: mlp
    features_extractor_kwargs: {layers: [256, 128, 64, 64]}
    optimizer_kwargs: {eps: 1e-5, fused: true}
    normalize_values: true
    recompute_advantages: true
  # DoorKey keeps its own limit of 640 steps: within 100, a new agent does not find the goal.
  env_wrapper:
    - minigrid.wrappers.ImgObsWrapper
    - gymnasium.wrappers.FlattenObservation
  normalize: {norm_obs: false}
  # DoorKey's entries have no target_return, so that they compare at one budget.
  evaluation: &evaluation {every: 16_000, validation_episodes: 5, test_episodes: 100}
  n_timesteps: 1_001_600
  n_envs: 8
  n_steps: 400
  batch_size: 320
  n_epochs: 10
  learning_rate: 3e-4
  ent_coef: 0.001
  gamma: 0.99
  gae_lambda: 0.95

minigrid-doorkey-icm: &curious
  <<: *plain
  callback:
    - sb3_fruitbot.CuriosityCallback: {weight: 0.003, learning_rate: 3e-4, n_updates: 50, layers: [256, 128, 64, 64]}

minigrid-doorkey-tv-icm:
  <<: *curious
  env_wrapper:
    - minigrid.wrappers.ImgObsWrapper
    # Action 6 does nothing in these games, and the grid's own codes run up to 10.
    - sb3_fruitbot.NoisyTV: {size: 1, remote: 6, high: 10}
    - gymnasium.wrappers.FlattenObservation

minigrid-empty-icm: &short
  <<: *curious
  env_wrapper:
    - gymnasium.wrappers.TimeLimit: {max_episode_steps: 100}
    - minigrid.wrappers.ImgObsWrapper
    - gymnasium.wrappers.FlattenObservation
  evaluation: {<<: *evaluation, every: 3200, target_return: 0.96}

minigrid-fourrooms-icm:
  <<: *short
  evaluation: {<<: *evaluation, target_return: 0.85}
