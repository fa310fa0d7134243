# The Procgen paper's PPO for easy mode, all 16 games (--algo ppo).
# Cobbe et al. 2020, https://arxiv.org/abs/1912.01588
procgen:
  policy: ProcgenCnnPolicy
  policy_kwargs:
    features_extractor_class: impala_cnn
    features_extractor_kwargs: {depths: [16, 32, 32], like_tensorflow: true}
    net_arch: []
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  normalize: {norm_obs: false, norm_reward: true, gamma: 0.99}
  bootstrap_timeouts: false
  take_larger_value_loss: true
  n_timesteps: 25_000_000
  n_envs: 64
  n_steps: 256
  batch_size: 2048
  n_epochs: 3
  gamma: 0.999
  gae_lambda: 0.95
  learning_rate: 5.0e-4
  clip_range: 0.2
  clip_range_vf: 0.2
  ent_coef: 0.01
  vf_coef: 0.25  # The paper weights half the squared error by 0.5; SB3 does not halve it.
  max_grad_norm: 0.5
