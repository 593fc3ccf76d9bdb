"""stacks.py HIP: launches kernels in many ways. A comment says how many each line launches."""

import asyncio
import ctypes
import functools
import multiprocessing
import sys
import threading

# The kernels of generated code: 2 from each of its lines 1 to 20.
GENERATED = 20


def start():
    global fill, wait
    hip, memory = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
    assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
    fill = functools.partial(hip.hipMemsetAsync, memory, 1, ctypes.c_size_t(64), None)
    wait = hip.hipDeviceSynchronize


class Layer:
    def __init__(self):
        fill()  # launches 40


def generate():
    fill()  # launches 1
    yield
    fill()  # launches 1


async def task():
    fill()  # launches 2
    await asyncio.sleep(0)
    fill()  # launches 2


async def cancelled():
    try:
        await asyncio.Future()
    finally:
        fill()  # launches 1


async def awaits_cancelled():
    await cancelled()


async def tasks():
    waiting = asyncio.create_task(awaits_cancelled())
    await asyncio.gather(task(), task())
    waiting.cancel()
    await asyncio.wait([waiting])


def in_thread():
    for _ in range(50):
        fill()  # launches 200


def größe_函数(depth):
    if depth:
        return größe_函数(depth - 1)
    return fill()  # launches 1


def through_c(value):
    return fill()  # launches 3


def in_worker():
    start()
    fill()  # launches 2
    wait()


def main():
    for method in ("fork", "spawn"):
        worker = multiprocessing.get_context(method).Process(target=in_worker)
        worker.start()
        worker.join()
    start()
    for _ in range(40):
        Layer()
    list(generate())
    asyncio.run(tasks())
    threads = [threading.Thread(target=in_thread) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    größe_函数(300)
    sorted([1, 2, 3], key=through_c)
    # Each of these is freed before the next is made, which mostly gets its address.
    for line in [*range(GENERATED)] * 2:
        exec(compile("\n" * line + "fill()", "generated.py", "exec"))  # noqa: S102
    wait()


if __name__ == "__main__":
    main()
