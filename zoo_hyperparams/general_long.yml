# The general recipe with a longer horizon, for 10M frames (--algo ppo).
fruitbot: &general_long
  extends: general
  n_timesteps: 4_999_168  # Decisions: the most whole rollouts within 10M game frames.
  gamma: 0.99

bigfish: *general_long
bossfight: *general_long
caveflyer: *general_long
chaser: *general_long
climber: *general_long
coinrun: *general_long
dodgeball: *general_long
heist: *general_long
jumper: *general_long
leaper: *general_long
maze: *general_long
miner: *general_long
ninja: *general_long
plunder: *general_long
starpilot: *general_long
