# The general recipe with a wider, deeper network and the paper's budget, for a GPU (--algo ppo). It has not been scored.
fruitbot: &general_large
  policy: ProcgenCnnPolicy
  policy_kwargs:
    features_extractor_class: motion_cnn
    features_extractor_kwargs: {depths: [64, 128], n_blocks: 2, features_dim: 512}
    ortho_init: false
    optimizer_class: muon
    optimizer_kwargs: {matrix_lr_scale: 10, weight_decay: 0.03}
    objectives:
      - sb3_fruitbot.PredictLastAction: {weight: 0.1}
      - sb3_fruitbot.PredictEvents: {weight: 3.0}
    mixed_precision: auto
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  vec_env_wrapper:
    - sb3_fruitbot.VecTimedActions:
        n_frames: 2
        # [key, frames held]: each of the 15 keys, for both frames
        actions: [
          [0, 2], [1, 2], [2, 2], [3, 2], [4, 2], [5, 2], [6, 2], [7, 2], [8, 2],
          [9, 2], [10, 2], [11, 2], [12, 2], [13, 2], [14, 2],
        ]
  frame_stack: 2
  normalize: {norm_obs: false}
  callback:
    - sb3_fruitbot.LossPenaltyCallback: {scale: 3.0}
  n_timesteps: 12_492_800  # Decisions: the most whole rollouts within 25M game frames.
  n_envs: 256
  n_steps: 32
  batch_size: 1024
  n_epochs: 1
  gamma: 0.99
  gae_lambda: 0.9
  learning_rate: lin_0.0015
  ent_coef: 0.01
  vf_coef: 0.5

bigfish: *general_large
bossfight: *general_large
caveflyer: *general_large
chaser: *general_large
climber: *general_large
coinrun: *general_large
dodgeball: *general_large
heist: *general_large
jumper: *general_large
leaper: *general_large
maze: *general_large
miner: *general_large
ninja: *general_large
plunder: *general_large
starpilot: *general_large
