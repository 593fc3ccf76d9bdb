"""JAX: three steps of an element-wise function and two reductions, under named scopes."""

import jax
import numpy


@jax.jit
def shares(x):
    with jax.named_scope("activation"):
        y = jax.nn.gelu(x)
    with jax.named_scope("normalisation"):
        return y / y.sum()


@jax.jit
def add_energy(x):
    return (x * x).sum() + x


# Without a GPU, JAX would go on with the CPU.
ones = jax.device_put(numpy.ones(4096, numpy.float32), jax.devices("gpu")[0])
for _ in range(3):
    with jax.profiler.TraceAnnotation("step"):
        share, energy = shares(ones), add_energy(ones)
numpy.testing.assert_allclose(share, 1 / 4096, rtol=1e-5)
numpy.testing.assert_array_equal(energy, 4097)
print("PASS")
