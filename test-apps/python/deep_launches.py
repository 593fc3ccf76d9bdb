"""deep_launches.py LIBRARY CODE_OBJECT FRAMES: runs deep_launches.c under that many Python frames."""

import ctypes
import functools
import os
import sys
import types


def call(inner):
    inner()


library = ctypes.CDLL(sys.argv[1])
outermost = functools.partial(library.time_launches, os.fsencode(sys.argv[2]))
for level in range(int(sys.argv[3]) - 1):
    # Each level has code of its own, as in a real program.
    function = types.FunctionType(call.__code__.replace(co_name=f"level{level}"), {})
    outermost = functools.partial(function, outermost)
outermost()
