"""Formulas: their tree, how rules and ops are written as one, and how they are printed."""
