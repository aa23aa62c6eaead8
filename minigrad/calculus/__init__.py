"""Derivatives of functions, new ops, and checks against finite differences."""
