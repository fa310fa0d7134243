"""All that depends on the insides of rl_zoo3. See docs/internals.md."""
