# Parts of the general recipe in FruitBot's default: sb3-fruitbot sweep benchmarks/sweeps/default_parts.yml
# These are trials, so they are compared on validation levels.
conf: ppo
seeds: [1, 2]
set:
  evaluation: {every: 1_249_280, validation_episodes: 1000, test_episodes: 2}
variants:
  events:
    policy_kwargs.objectives:
      - sb3_fruitbot.PredictEvents: {weight: 3.0, horizon: 6}  # 24 frames, as in the general recipe.
  player_centered:
    n_timesteps: 493_568  # It plays 40% as many frames a second.
    frame_stack: 2
    n_epochs: 1
    batch_size: 256
    learning_rate: lin_0.0015
    policy_kwargs.features_extractor_class: player_centered_cnn
    policy_kwargs.ortho_init: false
    policy_kwargs.optimizer_kwargs.min_side: 20
    policy_kwargs.objectives:
      - sb3_fruitbot.PredictLastAction: {weight: 0.3}
      - sb3_fruitbot.PredictEvents: {weight: 3.0, horizon: 6}
  default: {}
  more_events:
    policy_kwargs.objectives:
      - sb3_fruitbot.PredictEvents: {weight: 12.0, horizon: 6}
  events_same_time:
    n_timesteps: 1_177_600  # A frame takes 6% longer.
    policy_kwargs.objectives:
      - sb3_fruitbot.PredictEvents: {weight: 3.0, horizon: 6}
