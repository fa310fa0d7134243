"""PPO and PPG: their policies, objectives and update, and how that runs fast."""
