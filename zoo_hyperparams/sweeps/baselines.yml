# Level replay and phasic policy gradient on top of the general recipe, in games where it learns early.
conf: general
frames: 400_000
seeds: [1]
set:
  evaluation: {every: 0, test_episodes: 400}
variants:
  general: {}
  plr: {callback: [sb3_fruitbot.LossPenaltyCallback, sb3_fruitbot.LevelReplayCallback]}
  ppg: {algorithm: sb3_fruitbot.ProcgenPPG, n_policy_updates: 8, n_aux_epochs: 1, aux_batch_size: 256}
grid:
  env: [starpilot, fruitbot, chaser]
