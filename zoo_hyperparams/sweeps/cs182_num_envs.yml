# The CS182 study's experiment on the number of envs, each with 4 minibatches an epoch.
conf: cs182
seeds: [1, 2, 3]
frames: 1_000_000
set: {policy_kwargs.value_head: fc, callback.ScaledEntropyCallback: null}
variants:
  envs_32: {n_envs: 32, batch_size: 2048}
  envs_64: {n_envs: 64, batch_size: 4096}
  envs_128: {n_envs: 128, batch_size: 8192}
