"""Exercises: worksheets, and the marking of answers and of backward passes written by hand."""
