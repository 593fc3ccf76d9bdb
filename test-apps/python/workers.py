"""workers.py HIP: four multiprocessing workers, each of which launches 500 kernels and waits for them."""

import ctypes
import multiprocessing
import sys


def work() -> None:
    hip = ctypes.CDLL(sys.argv[1])
    memory = ctypes.c_void_p()
    assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
    for _ in range(500):
        assert hip.hipMemsetAsync(memory, 1, ctypes.c_size_t(64), None) == 0
    assert hip.hipDeviceSynchronize() == 0


if __name__ == "__main__":
    workers = [
        multiprocessing.get_context("fork").Process(target=work) for _ in range(4)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
