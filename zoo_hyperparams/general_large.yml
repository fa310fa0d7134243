# The general recipe with a wider, deeper network and the paper's budget, for a GPU (--algo ppo). It has not been scored.
procgen: &general_large
  extends: general
  policy_kwargs.features_extractor_kwargs: {depths: [64, 128], n_blocks: 2, features_dim: 512}
  n_timesteps: 12_492_800  # Decisions: the most whole rollouts within 25M game frames.
  n_envs: 256
  batch_size: 1024
  gamma: 0.99
  gae_lambda: 0.9

atari: *general_large
default: *general_large
