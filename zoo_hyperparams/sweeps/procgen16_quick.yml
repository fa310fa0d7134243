# The general recipe on all 16 games, in 70% of the CPU time that the plain recipe takes for 2M frames.
conf: general
frames: 1_020_000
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
