"""The traced program, and its lowering to a small instruction set.

graph.py          the program as a list of ops, kept free of repeated and needless work
symbols.py        runs an op's forward function on symbols, which gives an expression of NumPy calls
lowering.py       turns those calls into instructions, with functions.py, indexing.py and einsum.py
instructions.py   the instruction set, as plain data
passes.py         simplifies a list of instructions
"""
