"""deep_launches.py LIBRARY CODE_OBJECT FRAMES direct|through-c: runs deep_launches.c under that
many Python frames, which call each other in that way."""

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
    code = call.__code__.replace(co_name=f"level{level}")
    outermost = types.FunctionType(code, {}, argdefs=(outermost,))
    if sys.argv[4] == "through-c":
        outermost = functools.partial(outermost)
outermost()
