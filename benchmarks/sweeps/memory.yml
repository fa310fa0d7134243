# The default network with and without its LSTM, when it sees one observation in four: sb3-fruitbot sweep benchmarks/sweeps/memory.yml
frames: 1_000_000
seeds: [1, 2, 3]
set:
  evaluation: {every: 0, test_episodes: 250}
  vec_env_wrapper:
    - sb3_fruitbot.VecMirror
    - sb3_fruitbot.VecTimedActions: {n_frames: 4, actions: [[1, 3], [1, 2], [1, 1], [4, 0], [7, 1], [7, 2], [7, 3]]}
    - sb3_fruitbot.VecCrashPenalty: {penalty: 12, reward_scale: 0.25}
    - blink.Blink: {period: 4}
variants:
  no_memory: {}
  lstm: {algo: ppo_lstm}
