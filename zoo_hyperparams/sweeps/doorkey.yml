# What curiosity and a noisy TV do on MiniGrid's DoorKey-8x8.
seeds: [1, 2, 3]
grid:
  env: [minigrid-doorkey, minigrid-doorkey-icm, minigrid-doorkey-tv-icm]
