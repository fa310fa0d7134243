conf: paper_sb3
env: bigfish
frames: 2560
seeds:
- 1
- 2
set:
  batch_size: 32
  evaluation:
    every: 0
    test_episodes: 2
  n_envs: 4
  n_steps: 16
  policy_kwargs.features_extractor_kwargs:
    depths:
    - 2
    - 2
    - 2
    features_dim: 8
variants:
  fast:
    learning_rate: 0.001
  short:
    gamma: 0.9
