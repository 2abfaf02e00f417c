"""People's work on long-term memory: who may do what, and the files that memories travel in."""
