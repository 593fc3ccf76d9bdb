"""Ranges, marks and pauses for a program that may run under `hsaprof run`.

Ranges and marks are recorded with `--marker-trace` or `-r`. In a program that is not profiled,
everything here does nothing.
"""

from __future__ import annotations

import os
import sys

# Importing `typing` would take longer than all the rest.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from ctypes import CDLL
    from types import FrameType
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

__all__ = ["mark", "pause", "range", "resume"]


def _find_library() -> CDLL | None:
    """The profiler, if it is in this process. Nothing is loaded."""
    if not os.environ.get("HSAPROF_OUTPUT_DIR"):
        return None
    import ctypes

    try:
        library = ctypes.PyDLL("librocprofiler64.so.1", mode=os.RTLD_NOLOAD)
        library.roctxRangeStartA.restype = ctypes.c_uint64
    except (OSError, AttributeError):
        return None
    for function in ("roctxRangeStop", "roctxProfilerPause", "roctxProfilerResume"):
        getattr(library, function).argtypes = [ctypes.c_uint64]
    return library


_library = _find_library()

# The flags of the code of a coroutine and of an asynchronous generator.
_TAKES_TURNS = 0x80 | 0x200
# The ids of the ranges that are open in such frames, innermost last.
_started: dict[FrameType, list[int]] = {}


def _encode(text: str) -> bytes:
    # C would take the first zero for the end.
    return str(text).replace("\0", "\\0").encode(errors="backslashreplace")


class range:
    """Names a stretch of this thread's work, and so the kernels that it launches.

    Use it as `with hsaprof.range("step"):`, or as the decorator `@hsaprof.range("forward")`. Ranges
    nest. Coroutines and generators take turns on a thread, so a range in a coroutine, or on
    either, lasts from its start to its end, and does not count as being around any kernel. Classes
    and asynchronous generators are not decorated.
    """

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        if callable(name):
            raise TypeError('a range needs a name: write @hsaprof.range("name")')
        self._name = name

    def __enter__(self) -> None:
        if not _library:
            return
        caller = sys._getframe(1)
        if caller.f_code.co_flags & _TAKES_TURNS:
            _started.setdefault(caller, []).append(
                _library.roctxRangeStartA(_encode(self._name))
            )
        else:
            _library.roctxRangePushA(_encode(self._name))

    def __exit__(self, *exception: object) -> None:
        if not _library:
            return
        caller = sys._getframe(1)
        if caller in _started:
            _library.roctxRangeStop(_started[caller].pop())
            if not _started[caller]:
                del _started[caller]
        else:
            _library.roctxRangePop()

    def __call__(self, function: Function) -> Function:
        if not _library:
            return function
        import functools
        import inspect
        from typing import cast

        if isinstance(function, (staticmethod, classmethod)):
            return cast("Function", type(function)(self(function.__func__)))
        if inspect.isclass(function) or inspect.isasyncgenfunction(function):
            return function
        start, stop = _library.roctxRangeStartA, _library.roctxRangeStop

        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def wait(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:
            number = start(_encode(self._name))
            try:
                return (yield from function(*args, **kwargs))
            finally:
                stop(number)

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        return cast("Function", functools.wraps(function)(wrapper))


def mark(text: str) -> None:
    """Notes this moment on the timeline."""
    if _library:
        _library.roctxMarkA(_encode(text))


def pause() -> None:
    """Stops recording in this process. Kernels are then only counted."""
    if _library:
        _library.roctxProfilerPause(0)


def resume() -> None:
    """Records again, or for the first time under `--selected-regions`."""
    if _library:
        _library.roctxProfilerResume(0)
