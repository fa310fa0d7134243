# The general recipe on all 16 games, for 10M frames each.
conf: general_long
seeds: [1]
set:
  evaluation: {every: 1_251_328, validation_episodes: 100, test_episodes: 1000}
variants:
  general_long: {}
grid:
  env: [
    fruitbot, starpilot, bigfish, bossfight, caveflyer, chaser, climber, coinrun,
    dodgeball, heist, jumper, leaper, maze, miner, ninja, plunder,
  ]
