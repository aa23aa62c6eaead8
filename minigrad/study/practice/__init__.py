"""Worksheets, and the marking of their answers."""
