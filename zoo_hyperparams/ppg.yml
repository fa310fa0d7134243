# Phasic policy gradient with its paper's settings, in easy mode, all 16 games (--algo ppo).
# Cobbe et al. 2021, https://arxiv.org/abs/2009.04416
procgen:
  extends: paper
  algorithm: sb3_fruitbot.ProcgenPPG
  policy_kwargs:
    features_extractor_kwargs.like_tensorflow: null
    share_features_extractor: false
  n_epochs: 1
  n_policy_updates: 32  # Their frames take 6 GiB.
  n_aux_epochs: 6
  aux_batch_size: 1024
  clone_coef: 1.0
  normalize_advantage_per_rollout: true
  # The paper's code clips neither values nor gradients, and does not halve the squared error.
  clip_range_vf: null
  take_larger_value_loss: null
  max_grad_norm: 1.0e+6
  vf_coef: 0.5
