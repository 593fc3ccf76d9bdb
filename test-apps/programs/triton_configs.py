"""Triton: one kernel in three configurations, each in a ROCTx range, as an autotuner would try them.

With the argument `dot` it launches matrix products instead, of several types and tile sizes.
"""

import ctypes
import sys
from types import ModuleType, SimpleNamespace

import numpy

COUNT = 16384
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2

# Triton's driver for AMD asks PyTorch for the device and the stream. This is all that it uses.
torch = sys.modules["torch"] = ModuleType("torch")
torch.__version__ = "0"
torch.version = SimpleNamespace(hip="7.2")
torch.Tensor = type("Tensor", (), {})
torch.cuda = SimpleNamespace(
    is_available=lambda: True,
    current_device=lambda: 0,
    set_device=lambda device: None,
    get_device_capability=lambda *device: (9, 0),
    current_stream=lambda device=0: SimpleNamespace(cuda_stream=0),
)

import triton
import triton.language as tl

hip = ctypes.CDLL("libamdhip64.so.7")
roctx = ctypes.CDLL("libroctx64.so.4")


class Buffer:
    """COUNT floats on the GPU, with what Triton needs of a tensor."""

    dtype = tl.float32

    def __init__(self, values):
        self.pointer = ctypes.c_void_p()
        self.size = ctypes.c_size_t(values.nbytes)
        assert hip.hipMalloc(ctypes.byref(self.pointer), self.size) == 0
        assert (
            hip.hipMemcpy(self.pointer, values.ctypes, self.size, HOST_TO_DEVICE) == 0
        )

    def data_ptr(self):
        return self.pointer.value

    def read(self):
        values = numpy.empty(COUNT, numpy.float32)
        # HIP makes this copy with a kernel.
        arguments = values.ctypes, self.pointer, self.size, DEVICE_TO_HOST
        assert hip.hipMemcpy(*arguments) == 0  # launches 1
        return values


@triton.jit
def add(source, target, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + index, tl.load(target + index) + tl.load(source + index))


@triton.jit
def square(source, target, TYPE: tl.constexpr):
    index = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    matrix = tl.load(source + index).to(TYPE)
    tl.store(target + index, tl.dot(matrix, matrix))


values = numpy.arange(COUNT, dtype=numpy.float32)
source, target = Buffer(values), Buffer(numpy.zeros_like(values))
if sys.argv[1:] == ["dot"]:
    # Small whole numbers are exact in every type.
    source = Buffer(values % 11 - 5)
    matrix = source.read()[:1024].reshape(32, 32)
    for element in [tl.float32, tl.float16, tl.bfloat16, tl.int8]:
        for side in [16, 32]:
            target = Buffer(numpy.zeros_like(values))
            square[(1,)](source, target, element, matrix_instr_nonkdim=side)
            product = target.read()[:1024].reshape(32, 32)
            numpy.testing.assert_array_equal(product, matrix @ matrix)
else:
    for block, warps in [(128, 2), (1024, 4), (4096, 8)] * 3:
        roctx.roctxRangePushA(b"block of %d" % block)
        add[(COUNT // block,)](source, target, block, num_warps=warps)  # launches 9
        roctx.roctxRangePop()
    numpy.testing.assert_array_equal(target.read(), 9 * values)
print("PASS")
