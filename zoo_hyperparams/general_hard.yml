# The general recipe, unchanged, in hard mode on the paper's 500 training levels, for 4M frames (--algo ppo).
procgen:
  extends: general
  env_kwargs: {distribution_mode: hard, num_levels: 500, start_level: 0}
  n_timesteps: 1_998_848  # Decisions: the most whole rollouts within 4M game frames.
