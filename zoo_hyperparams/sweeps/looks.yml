# Generalisation across looks: what is left of a score under each standard change to the picture.
conf: general
seeds: [1]
set:
  evaluation: {every: 0, test_episodes: 200, looks: all}
variants:
  general: {}
grid:
  env: [fruitbot, starpilot, dodgeball, maze]
