# Prioritised level replay with its paper's settings, all 16 games (--algo ppo).
# Jiang et al. 2021, https://arxiv.org/abs/2010.03934
fruitbot: &plr
  policy: ProcgenCnnPolicy
  policy_kwargs:
    features_extractor_class: impala_cnn
    features_extractor_kwargs: {depths: [16, 32, 32]}
    net_arch: []
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  normalize: {norm_obs: false, gamma: 0.99}
  callback:
    - sb3_fruitbot.LevelReplayCallback: {temperature: 0.1, staleness_coef: 0.1}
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

bigfish: *plr
bossfight: *plr
caveflyer: *plr
chaser: *plr
climber: *plr
coinrun: *plr
dodgeball: *plr
heist: *plr
jumper: *plr
leaper: *plr
maze: *plr
miner: *plr
ninja: *plr
plunder: *plr
starpilot: *plr
