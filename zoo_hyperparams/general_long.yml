# The general recipe with a wider network and a longer horizon, for 10M frames (--algo ppo).
procgen:
  extends: general
  policy_kwargs.features_extractor_kwargs.depths: [64, 128]
  n_timesteps: 4_999_168  # Decisions: the most whole rollouts within 10M game frames.
  gamma: 0.99
