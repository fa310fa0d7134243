# The presets that the runs in this folder began with. They take the place of the shipped ones when it is resumed.
general:
  bigfish: &id001
    policy: ProcgenCnnPolicy
    policy_kwargs:
      features_extractor_class: player_centered_cnn
      ortho_init: false
      optimizer_class: muon
      optimizer_kwargs:
        matrix_lr_scale: 10
        weight_decay: 0.03
        min_side: 20
      objectives:
      - sb3_fruitbot.PredictLastAction:
          weight: 0.3
      - sb3_fruitbot.PredictEvents:
          weight: 3.0
      mixed_precision: auto
    env_kwargs:
      distribution_mode: easy
      num_levels: 200
      start_level: 0
    vec_env_wrapper:
    - sb3_fruitbot.VecTimedActions:
        n_frames: 2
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
    frame_stack: 2
    normalize:
      norm_obs: false
    callback:
    - sb3_fruitbot.LossPenaltyCallback:
        scale: 3.0
    player:
    - sb3_fruitbot.AvoidRepeatsPlayer:
        penalty: 3.0
    n_timesteps: 999424
    n_envs: 64
    n_steps: 32
    batch_size: 256
    n_epochs: 1
    gamma: 0.98
    gae_lambda: 0.85
    learning_rate: lin_0.0015
    ent_coef: 0.01
    vf_coef: 0.5
  bossfight: *id001
  caveflyer: *id001
  chaser: *id001
  climber: *id001
  coinrun: *id001
  dodgeball: *id001
  fruitbot: *id001
  heist: *id001
  jumper: *id001
  leaper: *id001
  maze: *id001
  miner: *id001
  ninja: *id001
  plunder: *id001
  starpilot: *id001
  default:
    policy: ProcgenCnnPolicy
    policy_kwargs:
      features_extractor_class: motion_cnn
      ortho_init: false
      optimizer_class: muon
      optimizer_kwargs:
        matrix_lr_scale: 10
        weight_decay: 0.03
      objectives:
      - sb3_fruitbot.PredictLastAction:
          weight: 0.1
      - sb3_fruitbot.PredictEvents:
          weight: 3.0
      mixed_precision: auto
    env_kwargs: {}
    vec_env_wrapper: []
    frame_stack: 2
    normalize:
      norm_obs: false
    callback:
    - sb3_fruitbot.LossPenaltyCallback:
        scale: 3.0
    n_timesteps: 999424
    n_envs: 64
    n_steps: 32
    batch_size: 256
    n_epochs: 1
    gamma: 0.98
    gae_lambda: 0.85
    learning_rate: lin_0.0015
    ent_coef: 0.01
    vf_coef: 0.5
    env_wrapper:
    - gymnasium.wrappers.RepeatAction:
        num_repeats: 2
    - sb3_fruitbot.ShrinkFrames:
        size: 64
