# The general recipe on all 16 games, for 2M frames each, with three seeds.
conf: general
seeds: [1, 2, 3]
set:
  evaluation: {every: 249_856, validation_episodes: 100, test_episodes: 1000}
variants:
  general: {}
grid:
  env: [
    fruitbot, starpilot, bigfish, bossfight, caveflyer, chaser, climber, coinrun,
    dodgeball, heist, jumper, leaper, maze, miner, ninja, plunder,
  ]
