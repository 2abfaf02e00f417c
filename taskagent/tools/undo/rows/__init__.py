"""Records of changed rows, and how those rows are put back."""
