"""What tools record of their changes, and how those are put back."""
