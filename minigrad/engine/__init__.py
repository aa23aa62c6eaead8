"""The engine. Its core is two files, value.py and backward.py: start there.

Everything else plugs into the core from a file of its own. docs/source.md has the map.
"""

import numpy as np

from minigrad.engine import copying, in_place, shortcuts, spellings

copying.install()
in_place.install()
spellings.install()
shortcuts.install()

# glibc gives freed memory back to the system, so each training step would fault its arrays in anew,
# which can double its time. Once it has seen one large block freed, it keeps up to twice that much
# for reuse (see M_MMAP_THRESHOLD in mallopt(3)). This block is never touched, so it costs nothing.
np.empty(31 << 20, np.uint8)
