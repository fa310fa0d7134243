"""One run: its driver, its folder and logs, and resuming it."""
