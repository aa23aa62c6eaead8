"""One backward pass, with its names, layers and faults. The packages after it only format it."""
