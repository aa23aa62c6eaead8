"""`Value`, the backward loop, and NumPy's protocols. Start reading at value.py."""

import numpy as np

# glibc gives freed memory back to the system, so each training step would fault its arrays in anew,
# which can double its time. Once it has seen one large block freed, it keeps up to twice that much
# for reuse (see M_MMAP_THRESHOLD in mallopt(3)). This block is never touched, so it costs nothing.
np.empty(31 << 20, np.uint8)
