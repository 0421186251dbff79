"""The commands: parse, call, print."""

import os

# Large tensors are mapped anew at every step, and huge pages fault in five times as fast. torch reads this only once.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# An idle thread spins for milliseconds by default. Beside another busy job it takes the core from the thread that it
# waits for, and a step takes many times as long.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
