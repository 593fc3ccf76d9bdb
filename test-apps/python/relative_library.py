"""relative_library.py CODE_OBJECT: launches from ./liblaunch.so, after leaving its directory."""

import ctypes
import os
import sys

library = ctypes.CDLL("./liblaunch.so")
os.chdir("/")
library.time_launches(os.fsencode(sys.argv[1]))
