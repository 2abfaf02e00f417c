"""What the preview must know of each database: its catalogue, and how it stores a value."""
