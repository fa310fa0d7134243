# The CS182 study's experiment on the chance that a sample turns grey.
conf: cs182
seeds: [1, 2, 3]
frames: 1_000_000
set: {policy_kwargs.value_head: fc, callback.ScaledEntropyCallback: null, policy_kwargs.augmentation: gray}
grid:
  policy_kwargs.gray_p: [0, 0.2, 0.5, 0.8]
