"""Finds the dense network in a graph, be it written in tensors or in scalars, or says why not."""
