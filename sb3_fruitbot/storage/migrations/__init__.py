"""
All that serves what earlier releases stored: classes that have moved, older records, and presets that were not kept.

The rest of the package knows only today's forms. The exception is the older ``gmm`` head, whose weights cannot be converted.
"""
