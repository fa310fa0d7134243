env: snake
frames: 6400
seeds:
- 1
- 2
- 3
set:
  batch_size: 64
  evaluation:
    every: 0
    test_episodes: 2
  n_envs: 2
  n_epochs: 1
  n_steps: 32
variants:
  small:
    env_kwargs.size: 6
    policy_kwargs.net_arch:
    - 8
