"""`descent`: optimizers on a function of one or two numbers, as a table and a plot."""
