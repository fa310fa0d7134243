# The general recipe with a longer horizon, for 10M frames (--algo ppo).
procgen:
  extends: general
  n_timesteps: 4_999_168  # Decisions: the most whole rollouts within 10M game frames.
  gamma: 0.99
