# The general recipe on all 16 games, for 1.05M frames each and with no validation: the race to the paper's score.
conf: general
frames: 1_050_000
seeds: [1]
set:
  evaluation: {every: 0, test_episodes: 1000}
variants:
  general: {}
grid:
  env: [
    fruitbot, starpilot, bigfish, bossfight, caveflyer, chaser, climber, coinrun,
    dodgeball, heist, jumper, leaper, maze, miner, ninja, plunder,
  ]
