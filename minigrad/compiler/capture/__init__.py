"""From a Python function to a program: tracing it, and guarding what the trace assumed."""
