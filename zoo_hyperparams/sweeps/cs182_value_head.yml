# The CS182 study's experiment on the value head.
conf: cs182
seeds: [1, 2, 3]
frames: 1_000_000
set: {callback.ScaledEntropyCallback: null}
grid:
  policy_kwargs.value_head: [fc, gmm, lbmdp]
