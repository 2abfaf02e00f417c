"""The pages on which people teach: reviews, corrections, disputes and task types."""
