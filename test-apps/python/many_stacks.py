"""many_stacks.py HIP BITS MORE: launches a kernel from each of 2**BITS different stacks.

Each has BITS + MORE + 2 frames.
"""

import ctypes
import sys

hip, memory = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()


def branch(bits):
    if bits == -int(sys.argv[3]):
        hip.hipMemsetAsync(memory, 1, ctypes.c_size_t(64), None)
    elif bits <= 0:
        branch(bits - 1)
    else:
        branch(bits - 1)
        branch(bits - 1)


assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
branch(int(sys.argv[2]))
assert hip.hipDeviceSynchronize() == 0
