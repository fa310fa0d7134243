"""How experience changes weights: the PPO update and its objectives, optimisers, buffers, the planner and DQN."""
