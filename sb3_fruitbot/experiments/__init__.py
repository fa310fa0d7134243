"""From settings to a finished run folder, one at a time or in sweeps."""
