# The general recipe on the zoo's ten Atari games, for 1M steps each.
conf: general
seeds: [1]
variants:
  general: {}
grid:
  env: [Breakout, Pong, MsPacman, Qbert, Asteroids, BeamRider, Enduro, RoadRunner, Seaquest, SpaceInvaders]
