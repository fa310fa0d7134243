# DrAC with its paper's settings and its crop, all 16 games (--algo ppo).
# Raileanu et al. 2020, https://arxiv.org/abs/2006.12862
procgen:
  extends: paper
  policy_kwargs:
    features_extractor_kwargs.like_tensorflow: null
    augmentation: wide_crop
    drac_coef: 0.1
  normalize_advantage_per_rollout: true
