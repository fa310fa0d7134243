# The CS182 study's experiment on GAE's lambda.
conf: cs182
seeds: [1, 2, 3]
frames: 1_000_000
set: {policy_kwargs.value_head: fc, callback.ScaledEntropyCallback: null}
grid:
  gae_lambda: [0.9, 0.95, 0.99]
