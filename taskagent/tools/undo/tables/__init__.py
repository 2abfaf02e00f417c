"""Dropped tables: their definitions and rows, and how they are made again."""
