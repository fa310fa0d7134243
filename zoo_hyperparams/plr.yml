# Prioritised level replay with its paper's settings, all 16 games (--algo ppo).
# Jiang et al. 2021, https://arxiv.org/abs/2010.03934
procgen:
  extends: paper
  policy_kwargs.features_extractor_kwargs.like_tensorflow: null
  normalize_advantage_per_rollout: true
  callback+:
    - sb3_fruitbot.LevelReplayCallback: {temperature: 0.1, staleness_coef: 0.1}
