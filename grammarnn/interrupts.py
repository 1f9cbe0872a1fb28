"""Keeping Ctrl-C away from the places where it does harm."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
lazy from multiprocessing import resource_tracker

#: Numba calls into these modules to convert a kernel's arguments and results, and to load kernels.
#: An exception raised there crashes the process, or is lost.
_FRAGILE = ("ctypes", "llvmlite", "namedtuple_", "numba")


@contextmanager
def between_kernels() -> Iterator[None]:
    """Put Ctrl-C off for the instant that it takes to enter or leave a kernel."""

    def interrupt(_: int, frame: FrameType | None) -> None:
        if not (frame and frame.f_globals.get("__name__", "").startswith(_FRAGILE)):
            raise KeyboardInterrupt
        _thread.start_new_thread(_thread.interrupt_main, ())

    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def held() -> Iterator[None]:
    """Workers started meanwhile are deaf to Ctrl-C from their first moment; the run stops them."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # now, since its start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
