"""An agent for FruitBot that learns what each move leads to, and searches for the best route up the screen."""
