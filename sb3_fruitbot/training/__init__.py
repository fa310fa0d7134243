"""The PPO update of this package's policies, and its optimiser."""
