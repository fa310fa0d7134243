"""Saved models of format 1 name these modules."""
