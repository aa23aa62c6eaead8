"""`Value`, the backward loop, and NumPy's protocols. Start reading at value.py."""
