"""Model files and the record of their training, which evaluation and experiments both read."""
