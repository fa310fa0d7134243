batch_size: 32
clip_range: 0.2
clip_range_vf: 0.2
ent_coef: 0.01
env_kwargs:
  distribution_mode: easy
  num_levels: 200
  start_level: 0
evaluation:
  every: 0
  test_episodes: 2
gae_lambda: 0.95
gamma: 0.999
learning_rate: 0.0005
max_grad_norm: 0.5
n_envs: 4
n_epochs: 3
n_steps: 16
n_timesteps: 256
normalize:
  norm_obs: false
  norm_reward: true
policy: ProcgenCnnPolicy
policy_kwargs:
  features_extractor_class: impala_cnn
  features_extractor_kwargs:
    depths:
    - 2
    - 2
    - 2
    features_dim: 8
  net_arch: []
vf_coef: 0.25
