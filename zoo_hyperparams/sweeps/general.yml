# The recipe that knows nothing of the game.
conf: general
seeds: [0]
variants:
  bigfish: {env: bigfish, evaluation.test_episodes: 1000}
  starpilot: {env: starpilot, frames: 1_000_000}
  coinrun: {env: coinrun, frames: 1_000_000}
  fruitbot: {frames: 1_000_000}
