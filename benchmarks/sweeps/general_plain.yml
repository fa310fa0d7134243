# The plain recipe on FruitBot: sb3-fruitbot sweep benchmarks/sweeps/general_plain.yml
conf: general_plain
seeds: [1, 2, 3]
set:
  evaluation: {every: 249_856, validation_episodes: 100, test_episodes: 1000}
