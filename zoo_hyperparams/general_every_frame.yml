# The general recipe with a decision on every frame, which is Procgen's standard protocol (--algo ppo).
procgen:
  extends: general
  vec_env_wrapper.VecTimedActions: null
  n_timesteps: 1_998_848  # The most whole rollouts within 2M game frames.
  # Counted in game frames, these are the same as the general recipe's.
  n_steps: 64
  gamma: 0.99
  gae_lambda: 0.92
