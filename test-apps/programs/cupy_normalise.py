"""CuPy: element-wise kernels and reductions, which it compiles with hiprtc as it runs."""

import cupy
import numpy


def normalise(x):
    centred = x - x.mean()  # launches 6
    return centred / (x.std() + 1)  # launches 18


values = numpy.arange(4096, dtype=numpy.float32)
# HIP makes small copies with kernels.
on_gpu = cupy.asarray(values)  # launches 1
for _ in range(3):
    result = normalise(on_gpu)
on_host = result.get()  # launches 1
numpy.testing.assert_allclose(on_host, normalise(values), atol=1e-5)
print("PASS")
