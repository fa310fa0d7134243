# The plain recipe on all 16 games, for 2M frames each: sb3-fruitbot sweep benchmarks/sweeps/procgen16_plain.yml
conf: general_plain
seeds: [1]
set:
  evaluation: {every: 249_856, validation_episodes: 100, test_episodes: 1000}
variants:
  general_plain: {}
grid:
  env: [
    fruitbot, starpilot, bigfish, bossfight, caveflyer, chaser, climber, coinrun,
    dodgeball, heist, jumper, leaper, maze, miner, ninja, plunder,
  ]
