# What curiosity and a noisy TV do on MountainCar.
env: mountaincar
conf: mountaincar
seeds: [1, 2, 3, 4, 5]
variants:
  plain: {callback: null}
  plain_longer: {callback: null, frames: 153_600}
  curious: {}
  curious_tv:
    env_wrapper:
      - gymnasium.wrappers.RescaleObservation: {min_obs: -1.0, max_obs: 1.0}
      # Action 1 is not to accelerate.
      - sb3_fruitbot.NoisyTV: {size: 4, remote: 1, high: 1}
