"""The models behind recall by meaning. The search itself is memory.meaning."""
