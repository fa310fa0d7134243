"""The Procgen games as Gymnasium and Stable-Baselines3 environments."""
