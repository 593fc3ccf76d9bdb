"""CuPy: element-wise kernels and reductions, which it compiles with hiprtc as it runs."""

import cupy
import numpy


def normalise(x):
    return (x - x.mean()) / (x.std() + 1)


values = numpy.arange(4096, dtype=numpy.float32)
on_gpu = cupy.asarray(values)
for _ in range(3):
    result = normalise(on_gpu)
numpy.testing.assert_allclose(result.get(), normalise(values), atol=1e-5)
print("PASS")
