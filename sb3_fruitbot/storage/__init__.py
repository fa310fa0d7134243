"""Opening and saving a model, and the record of its training."""
