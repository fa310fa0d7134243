# A small network that pools over columns, for all 16 games (--algo ppo). It is faster than general, and learns far less.
bigfish: &columns
  policy: ProcgenCnnPolicy
  policy_kwargs:
    features_extractor_class: column_cnn
    optimizer_class: muon
    optimizer_kwargs: {matrix_lr_scale: 10, weight_decay: 0.03}
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  vec_env_wrapper:
    - sb3_fruitbot.VecTimedActions:
        n_frames: 4
        # [key, frames held]: every key held throughout, then a tap of each arrow, which moves one cell in a grid game
        actions: [
          [0, 4], [1, 4], [2, 4], [3, 4], [4, 4], [5, 4], [6, 4], [7, 4], [8, 4],
          [9, 4], [10, 4], [11, 4], [12, 4], [13, 4], [14, 4],
          [1, 1], [3, 1], [5, 1], [7, 1],
        ]
  normalize: {norm_obs: false}
  n_timesteps: 749_568  # Decisions: the most whole rollouts within 3M game frames.
  n_envs: 128
  n_steps: 16
  batch_size: 512
  n_epochs: 2
  gamma: 0.97
  gae_lambda: 0.8
  learning_rate: lin_0.002
  ent_coef: 0.01
  vf_coef: 1.0

bossfight: *columns
caveflyer: *columns
chaser: *columns
climber: *columns
coinrun: *columns
dodgeball: *columns
fruitbot: *columns
heist: *columns
jumper: *columns
leaper: *columns
maze: *columns
miner: *columns
ninja: *columns
plunder: *columns
starpilot: *columns
