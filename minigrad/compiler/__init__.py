"""`jit`: trace a function, prune its graph, print it as NumPy source, and run that.

There is no calculus here. The backward pass is the engine's own, traced as it runs on Values.

function.py chooses between a program and the plain function, and compiled_call.py runs a program.
capture/ makes the trace and its guards, program/ holds its graph, and backends/ make code of it.
"""
