"""hip-python: compiles a kernel with hiprtc, and launches it from a module."""

import numpy
from hip import hip, hiprtc

SOURCE = b'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'


def check(returned):
    """Each function returns its status, and then its result if it has one."""
    status, *results = returned
    assert int(status) == 0, status
    return results[0] if results else None


program = check(hiprtc.hiprtcCreateProgram(SOURCE, b"twice", 0, [], []))
check(hiprtc.hiprtcCompileProgram(program, 1, [b"--offload-arch=gfx90a"]))
code = bytearray(check(hiprtc.hiprtcGetCodeSize(program)))
check(hiprtc.hiprtcGetCode(program, code))
twice = check(hip.hipModuleGetFunction(check(hip.hipModuleLoadData(code)), b"twice"))

host = numpy.ones(64, numpy.float32)
device = check(hip.hipMalloc(host.nbytes))
check(hip.hipMemcpy(device, host, host.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))
grid, block = (1, 1, 1), (host.size, 1, 1)
for _ in range(3):
    check(hip.hipModuleLaunchKernel(twice, *grid, *block, 0, None, None, (device,)))
check(hip.hipMemcpy(host, device, host.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
numpy.testing.assert_array_equal(host, 8)
print("PASS")
