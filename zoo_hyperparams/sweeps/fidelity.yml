# The paper preset on FruitBot, to hold against the start of the paper's own curve.
conf: paper
frames: 507_904
seeds: [1, 2, 3]
set: {evaluation: {every: 0, test_episodes: 1000}}
