batch_size: 32
callback:
- sb3_fruitbot.LossPenaltyCallback:
    scale: 3.0
ent_coef: 0.01
env_kwargs:
  distribution_mode: easy
  num_levels: 200
  start_level: 0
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
player:
- sb3_fruitbot.AvoidRepeatsPlayer:
    penalty: 3.0
policy: ProcgenCnnPolicy
policy_kwargs:
  features_extractor_class: player_centered_cnn
  features_extractor_kwargs:
    depths:
    - 4
    - 4
    features_dim: 16
  mixed_precision: false
  objectives:
  - sb3_fruitbot.PredictLastAction:
      weight: 0.3
  - sb3_fruitbot.PredictEvents:
      weight: 3.0
  optimizer_class: muon
  optimizer_kwargs:
    matrix_lr_scale: 10
    min_side: 20
    weight_decay: 0.03
  ortho_init: false
vec_env_wrapper:
- sb3_fruitbot.VecTimedActions:
    actions:
    - - 0
      - 2
    - - 1
      - 2
    - - 2
      - 2
    - - 3
      - 2
    - - 4
      - 2
    - - 5
      - 2
    - - 6
      - 2
    - - 7
      - 2
    - - 8
      - 2
    - - 9
      - 2
    - - 10
      - 2
    - - 11
      - 2
    - - 12
      - 2
    - - 13
      - 2
    - - 14
      - 2
    - - 1
      - 1
    - - 3
      - 1
    - - 5
      - 1
    - - 7
      - 1
    n_frames: 2
vf_coef: 0.5
