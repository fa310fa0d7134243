batch_size: 32
callback:
- sb3_fruitbot.LossPenaltyCallback:
    scale: 3.0
ent_coef: 0.01
env_kwargs: {}
env_wrapper:
- gymnasium.wrappers.RepeatAction:
    num_repeats: 2
- sb3_fruitbot.ShrinkFrames:
    size: 64
evaluation:
  every: 0
  test_episodes: 2
frame_stack: 2
gae_lambda: 0.85
gamma: 0.98
learning_rate: lin_0.0015
n_envs: 4
n_epochs: 1
n_steps: 16
n_timesteps: 256
normalize:
  norm_obs: false
policy: ProcgenCnnPolicy
policy_kwargs:
  features_extractor_class: motion_cnn
  features_extractor_kwargs:
    depths:
    - 4
    - 4
    features_dim: 16
  mixed_precision: false
  objectives:
  - sb3_fruitbot.PredictLastAction:
      weight: 0.1
  - sb3_fruitbot.PredictEvents:
      weight: 3.0
  optimizer_class: muon
  optimizer_kwargs:
    matrix_lr_scale: 10
    weight_decay: 0.03
  ortho_init: false
task: own_parts.Lamps
vec_env_wrapper: []
vf_coef: 0.5
