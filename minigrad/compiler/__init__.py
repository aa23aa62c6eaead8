"""`jit`: trace a function, prune its graph, print it as NumPy source, and run that.

There is no calculus here. The backward pass is the engine's own, run on Values while we listen.

function.py keeps the programs, one for each kind of call (calls.py). trace.py runs the function,
tracing.py hears its ops, and graph.py prunes them. source.py prints them, with naming.py,
templates.py and preamble.py. program.py runs the version from tuning.py, and results.py packs what
it returns. reach.py finds the Python state that a trace rests on, with bytecode.py, and guards.py
checks it.
"""
