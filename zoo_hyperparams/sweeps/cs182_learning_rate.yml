# The CS182 study's experiment on the learning rate.
conf: cs182
seeds: [1, 2, 3]
frames: 1_000_000
set: {policy_kwargs.value_head: fc, callback.ScaledEntropyCallback: null}
grid:
  learning_rate: [1e-4, 5e-4, 1e-3]
