"""many_stacks.py HIP BITS: launches a kernel from each of 2**BITS different stacks."""

import ctypes
import sys

hip, memory = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()


def branch(bits):
    if bits == 0:
        hip.hipMemsetAsync(memory, 1, ctypes.c_size_t(64), None)
    else:
        branch(bits - 1)
        branch(bits - 1)


assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
branch(int(sys.argv[2]))
assert hip.hipDeviceSynchronize() == 0
