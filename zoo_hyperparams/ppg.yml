# Phasic policy gradient with its paper's settings, in easy mode, all 16 games (--algo ppo).
# Cobbe et al. 2021, https://arxiv.org/abs/2009.04416
fruitbot: &ppg
  algorithm: sb3_fruitbot.ProcgenPPG
  policy: ProcgenCnnPolicy
  policy_kwargs:
    features_extractor_class: impala_cnn
    features_extractor_kwargs: {depths: [16, 32, 32]}
    net_arch: []
    share_features_extractor: false
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  normalize: {norm_obs: false, gamma: 0.99}
  n_timesteps: 25_000_000
  n_envs: 64
  n_steps: 256
  batch_size: 2048
  n_epochs: 1
  n_policy_updates: 32  # Their frames take 6 GiB.
  n_aux_epochs: 6
  aux_batch_size: 1024
  clone_coef: 1.0
  gamma: 0.999
  gae_lambda: 0.95
  learning_rate: 5.0e-4
  clip_range: 0.2
  ent_coef: 0.01
  vf_coef: 0.5
  max_grad_norm: 1.0e+6  # The paper does not clip gradients.

bigfish: *ppg
bossfight: *ppg
caveflyer: *ppg
chaser: *ppg
climber: *ppg
coinrun: *ppg
dodgeball: *ppg
heist: *ppg
jumper: *ppg
leaper: *ppg
maze: *ppg
miner: *ppg
ninja: *ppg
plunder: *ppg
starpilot: *ppg
