# The recipe that knows nothing of the game, on FruitBot.
conf: general
seeds: [1, 2, 3]
set:
  evaluation: {every: 249_856, validation_episodes: 100, test_episodes: 1000}
