# The paper's setting with an LSTM after the IMPALA network, all 16 games (--algo ppo_lstm).
procgen:
  extends: paper
  policy: ProcgenCnnLstmPolicy
  policy_kwargs.lstm_hidden_size: 256
  # SB3's own initialisation, value clipping and timeouts.
  policy_kwargs.features_extractor_kwargs.like_tensorflow: null
  normalize.gamma: null
  bootstrap_timeouts: null
  take_larger_value_loss: null
