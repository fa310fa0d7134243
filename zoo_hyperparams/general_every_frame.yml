# The general recipe with a decision on every frame, which is Procgen's standard protocol (--algo ppo).
fruitbot: &general_every_frame
  extends: general
  vec_env_wrapper.VecTimedActions: null
  n_timesteps: 1_998_848  # The most whole rollouts within 2M game frames.
  # Counted in game frames, these are the same as the general recipe's.
  n_steps: 64
  gamma: 0.99
  gae_lambda: 0.92

bigfish: *general_every_frame
bossfight: *general_every_frame
caveflyer: *general_every_frame
chaser: *general_every_frame
climber: *general_every_frame
coinrun: *general_every_frame
dodgeball: *general_every_frame
heist: *general_every_frame
jumper: *general_every_frame
leaper: *general_every_frame
maze: *general_every_frame
miner: *general_every_frame
ninja: *general_every_frame
plunder: *general_every_frame
starpilot: *general_every_frame
