# The general recipe on all 16 games, for a short budget, to hold against the paper's PPO at 25M frames.
conf: general
frames: 600_000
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
