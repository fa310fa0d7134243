"""Recording the play of a model as a Minari dataset."""
