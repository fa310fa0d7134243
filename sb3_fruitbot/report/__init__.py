"""The comparison of runs that ``sb3-fruitbot report`` writes."""
