"""marked.py [HIP]: uses all of the module `hsaprof`. With HIP, it launches kernels too."""

import asyncio
import ctypes
import inspect
import sys

import hsaprof


def fill():
    if sys.argv[1:]:
        hip, memory = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
        assert hip.hipMalloc(ctypes.byref(memory), ctypes.c_size_t(64)) == 0
        assert hip.hipMemset(memory, 1, ctypes.c_size_t(64)) == 0
        assert hip.hipDeviceSynchronize() == 0


@hsaprof.range("aten::fill_, seq = 1")
def forward(depth):
    """Calls itself."""
    fill()
    return forward(depth - 1) + 1 if depth else 0


@hsaprof.range("request")
async def serve():
    await asyncio.sleep(0.001)
    return 7


@hsaprof.range("batches")
def batches():
    yield from (1, 2)


class Model:
    @hsaprof.range("static")
    @staticmethod
    def double(value):
        return 2 * value


async def overlap():
    """The range that starts first also ends first."""
    turns = [asyncio.Event(), asyncio.Event()]

    async def task(name, turn):
        with hsaprof.range(name):
            await turn.wait()
        turns[1].set()

    tasks = asyncio.gather(task("first", turns[0]), task("second", turns[1]))
    await asyncio.sleep(0.001)
    turns[0].set()
    await tasks


assert Model().double(2) == 4
asyncio.run(overlap())
with hsaprof.range("step"):
    assert forward(1) == 1
try:
    with hsaprof.range("fails"):
        raise KeyError
except KeyError:
    hsaprof.mark("zero \0 and \udc80")
assert forward.__doc__ == "Calls itself." and inspect.iscoroutinefunction(serve)
assert asyncio.run(serve()) == 7 and list(batches()) == [1, 2]
hsaprof.pause()
fill()
hsaprof.resume()
fill()
print("PASS")
