# The three FruitBot recipes at their full budgets.
seeds: [1, 2, 3]
grid:
  conf: [ppo, best, hard]
