"""Double and dueling Q-learning, and prioritised replay."""
