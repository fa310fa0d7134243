# The CS182 study's experiment on the network.
conf: cs182
seeds: [1, 2, 3]
frames: 1_000_000
set: {policy_kwargs.value_head: fc, callback.ScaledEntropyCallback: null}
variants:
  impala_16: {policy_kwargs.features_extractor_kwargs.depths: [16, 16, 16]}
  impala_32: {policy_kwargs.features_extractor_kwargs.depths: [16, 32, 32]}
  impala_64: {policy_kwargs.features_extractor_kwargs.depths: [16, 64, 64]}
  nature_cnn:
    policy_kwargs: {features_extractor_class: nature_cnn, value_head: fc}
  lstm:
    algo: ppo_lstm
    policy: ProcgenCnnLstmPolicy
    policy_kwargs: {features_extractor_class: flatten, net_arch: []}
