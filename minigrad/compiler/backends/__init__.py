"""From a program to something that runs: NumPy source, or native loops."""
