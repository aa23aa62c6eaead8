"""The traced program, and its lowering to a small instruction set.

A program has three forms. Here is ``relu(x)`` in each:

graph.py          a list of nodes, one for each op: `relu(x)`. The tracer makes it.
expressions.py    the NumPy calls inside one node: `np.maximum(x, 0)`. symbols.py finds them, by
                  running the op's forward function on symbols. The printer needs no more.
instructions.py   loops over flat memory: `maximum(out, x, zero)`, where zero has a stride of 0.
                  Native loops and the live page run these.

lowering.py leads from the first form to the last. It looks each NumPy call up in functions.py
(with indexing.py and einsum.py), whose rules add instructions through builder.py, or only change
strides through strides.py. passes.py simplifies the result.
"""
