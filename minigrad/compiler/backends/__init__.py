"""From a program to something that runs: NumPy source, or native loops.

printer.py      writes a Listing as a NumPy function, which is what ``.source`` shows. It has help:
                syntax.py (expressions), identifiers.py (names), preamble.py (imports, constants)
                and definitions.py (the source of ops that are too long for one line)
tuning.py       the printer of the function that runs: the same arithmetic, with tricks for speed,
                for which in_place.py and python_floats.py choose the nodes
native/         puts machine code in the place of most nodes. The result is a Listing again, and
                is printed like any other.
"""
