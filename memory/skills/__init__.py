"""The skill format, and how a skill runs. Pure Python: storage is in memory.library."""
