# The plain recipe with the mixture critic, to hold against general_plain.yml: sb3-fruitbot sweep benchmarks/sweeps/general_gmm.yml
conf: general_plain
seeds: [1, 2, 3]
set:
  evaluation: {every: 249_856, validation_episodes: 100, test_episodes: 1000}
variants:
  gmm: {policy_kwargs.value_head: gmm}
