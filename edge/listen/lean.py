"""What keeps the listening process small."""

import ctypes
import mmap
import re
from pathlib import Path

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
COMPILER_CODE = re.compile(rb"^(\w+)-(\w+) r-xp .*libllvmlite", re.MULTILINE)


def keep_lean() -> None:
    """Call it before any thread starts."""
    # glibc gives each thread a heap of its own, and holds on to large blocks once one is freed.
    libc = ctypes.CDLL(None)
    libc.mallopt(M_ARENA_MAX, 1)
    libc.mallopt(M_MMAP_THRESHOLD, 2**20)
    libc.mallopt(M_TRIM_THRESHOLD, 2**20)  # or each block's pages are given back and fetched again


def shed_start_up() -> None:
    """Give back the warm-up's heap, and the code of LLVM, which only loads the kernels.

    Linux evicts mapped code last of all. Should it be needed again, it is read from the file.
    """
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    for span in COMPILER_CODE.findall(Path("/proc/self/maps").read_bytes()):
        start, stop = (int(address, 16) for address in span)
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), mmap.MADV_DONTNEED)
