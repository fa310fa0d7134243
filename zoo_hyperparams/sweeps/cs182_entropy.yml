# The CS182 study's experiment on the scalar of its entropy bonus.
conf: cs182
seeds: [1, 2, 3]
frames: 1_000_000
set: {policy_kwargs.value_head: fc}
grid:
  callback.ScaledEntropyCallback.ent_scalar: [0, 0.2, 0.4, 0.6, 0.8, 1]
