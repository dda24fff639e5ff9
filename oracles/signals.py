"""Has a dying worker print its native stack. `crashes.py` reads that. It runs in the worker, on glibc."""

import ctypes
import faulthandler
import os
import signal
from typing import Any

MARK = "native frame:"
_FATAL = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS, signal.SIGILL)
_DEPTH, _STACK_BYTES = 64, 2**20
_kept: list[Any] = []


def print_stack_on_crash() -> None:
    """The handler allocates, which may hang in a broken heap. So no verdict rests on a process that has it."""
    libc, unwinder = ctypes.CDLL(None), ctypes.CDLL("libgcc_s.so.1")
    enclosing = unwinder._Unwind_FindEnclosingFunction
    enclosing.restype = ctypes.c_size_t
    addresses, library = (ctypes.c_size_t * _DEPTH)(), (ctypes.c_size_t * 4)()
    # The first call loads the unwinder.
    libc.backtrace(addresses, _DEPTH)

    def handle(number: int) -> None:
        libc.signal(number, None)
        for address in addresses[: libc.backtrace(addresses, _DEPTH)]:
            if libc.dladdr(ctypes.c_size_t(address), library):
                path, base = ctypes.string_at(library[0]), library[1]
                start = enclosing(ctypes.c_size_t(address)) or address
                os.write(2, b"\n%s %d %s\n" % (MARK.encode(), start - base, path))
        os.kill(os.getpid(), number)

    handler, stack = ctypes.CFUNCTYPE(None, ctypes.c_int)(handle), ctypes.create_string_buffer(_STACK_BYTES)
    _kept.extend([handler, stack])
    # Python's handler prints its own frames, and then calls the one that it found in place.
    faulthandler.disable()
    for number in _FATAL:
        libc.signal(number, handler)
    faulthandler.enable()
    libc.sigaltstack((ctypes.c_size_t * 3)(ctypes.addressof(stack), 0, _STACK_BYTES), None)
