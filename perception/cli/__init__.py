"""The commands: parse, call, print."""

import os

# Large tensors are mapped anew at every step, and huge pages fault in five times as fast. torch reads this only once.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
