"""Playing exact levels with a model and its players, and scoring the episodes."""
