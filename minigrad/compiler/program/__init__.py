"""The traced program, and the passes that simplify it."""
