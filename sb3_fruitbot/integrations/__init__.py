"""Adapters from the interfaces of others to ours."""
