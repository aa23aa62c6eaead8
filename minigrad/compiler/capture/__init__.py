"""From a call of a function to its graph, and to the guards under which that graph is right.

1. calls.py splits the arguments into numbers, which are traced, and the rest.
2. reach.py finds all that the function can reach, and puts a guard (guards.py) on each piece.
   mentions.py tells it which attributes matter. Anything of an unknown kind (classes.py,
   libraries.py) ends the attempt before the function has run.
3. trace.py runs the function under tracer.py. So its only possible side effects are changes to
   guarded state, which the guards notice and undo.
"""
