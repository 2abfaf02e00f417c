"""Fills report templates."""
