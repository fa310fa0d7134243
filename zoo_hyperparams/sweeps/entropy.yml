# The default recipe's entropy bonus: constant, falling, and scaled by the returns. The ablation sweep has its own 0.02.
frames: 400_000
seeds: [1, 2, 3]
set: {evaluation: {every: 0, test_episodes: 125}}
variants:
  constant_0: {ent_coef: 0}
  constant_0.08: {ent_coef: 0.08}
  falling_0.04: {ent_coef: 0.04, callback: [sb3_fruitbot.LinearEntropyCallback]}
  falling_0.16: {ent_coef: 0.16, callback: [sb3_fruitbot.LinearEntropyCallback]}
  scaled_0.2: {ent_coef: 0.2, callback: [sb3_fruitbot.ScaledEntropyCallback]}
  scaled_0.2_sharp_floor: {ent_coef: 0.2, callback: [sb3_fruitbot.ScaledEntropyCallback: {ent_scalar: 10, floor: 0.01}]}
