"""Figures from the journal. A mark is one thing that happened, and a tally is a week's sum of marks."""
