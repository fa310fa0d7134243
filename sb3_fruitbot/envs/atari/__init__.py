"""Atari games, from the Arcade Learning Environment."""
