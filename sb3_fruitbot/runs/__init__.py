"""What a training run stores, and how it is read back."""
