// The intercept test's empty kernel.

kernel void DummyKernel(void) {}
