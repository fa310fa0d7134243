# The presets that the runs in this folder began with. They take the place of the shipped ones when it is resumed.
paper_sb3:
  fruitbot: &id001
    policy: ProcgenCnnPolicy
    policy_kwargs:
      features_extractor_class: impala_cnn
      features_extractor_kwargs:
        depths:
        - 16
        - 32
        - 32
      net_arch: []
    env_kwargs:
      distribution_mode: easy
      num_levels: 200
      start_level: 0
    normalize:
      norm_obs: false
      norm_reward: true
    n_timesteps: 25000000
    n_envs: 64
    n_steps: 256
    batch_size: 2048
    n_epochs: 3
    gamma: 0.999
    gae_lambda: 0.95
    learning_rate: 0.0005
    clip_range: 0.2
    clip_range_vf: 0.2
    ent_coef: 0.01
    vf_coef: 0.25
    max_grad_norm: 0.5
  bigfish: *id001
  bossfight: *id001
  caveflyer: *id001
  chaser: *id001
  climber: *id001
  coinrun: *id001
  dodgeball: *id001
  heist: *id001
  jumper: *id001
  leaper: *id001
  maze: *id001
  miner: *id001
  ninja: *id001
  plunder: *id001
  starpilot: *id001
