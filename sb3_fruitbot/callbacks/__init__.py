"""Callbacks for SB3's on-policy algorithms."""
