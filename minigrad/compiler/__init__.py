"""`jit`: trace a function, prune its graph, print it as NumPy source, and run that.

There is no calculus here. The backward pass is the engine's own, run on Values while we listen.
"""
