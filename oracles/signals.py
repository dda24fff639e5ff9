"""Has a dying worker print its native stack. `crashes.py` reads that. It runs in the worker, on glibc."""

import ctypes
import faulthandler
import mmap
import os
import platform
import signal
import struct
from typing import Any

MARK = "native frame:"
_FATAL = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS, signal.SIGILL)
_DEPTH, _STACK_BYTES = 64, 2**20
_kept: list[Any] = []


def _on_aligned_stack(handler: Any, unwinder: ctypes.CDLL) -> ctypes.c_void_p:
    """Returns an x86-64 function that calls the handler. QEMU 7 enters one 8 bytes off, where SSE code crashes."""
    page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    start = ctypes.addressof(ctypes.c_char.from_buffer(page))
    # It reads: push rbp; mov rbp, rsp; and rsp, -16; mov rax, handler; call rax; leave; ret.
    target = ctypes.cast(handler, ctypes.c_void_p).value
    page.write(bytes.fromhex("55 4889e5 4883e4f0 48b8") + struct.pack("<Q", target) + bytes.fromhex("ffd0 c9 c3 cccc"))
    # A backtrace ends at code without unwind tables. This CIE and FDE say that rbp points to the caller's frame.
    size = page.tell()
    page.write(struct.pack("<II", 20, 0) + bytes.fromhex("01 00 01 78 10 0c0610 8602 9001 00000000"))
    page.write(struct.pack("<IIQQ", 20, 28, start, size))
    unwinder["__register_frame"](ctypes.c_void_p(start + size))
    _kept.append(page)
    return ctypes.c_void_p(start)


def print_stack_on_crash() -> None:
    """The handler allocates, which may hang in a broken heap. So no verdict rests on a process that has it."""
    libc, unwinder = ctypes.CDLL(None), ctypes.CDLL("libgcc_s.so.1")
    enclosing = unwinder._Unwind_FindEnclosingFunction
    enclosing.restype = ctypes.c_size_t
    addresses, library = (ctypes.c_size_t * _DEPTH)(), (ctypes.c_size_t * 4)()

    def handle(number: int) -> None:
        libc.signal(number, None)
        for address in addresses[: libc.backtrace(addresses, _DEPTH)]:
            if libc.dladdr(ctypes.c_size_t(address), library):
                path, base = ctypes.string_at(library[0]), library[1]
                start = enclosing(ctypes.c_size_t(address)) or address
                os.write(2, b"\n%s %d %s\n" % (MARK.encode(), start - base, path))
        # It must not return, since under QEMU the code that it would return to may crash by another signal.
        libc.sigrelse(number)
        os.kill(os.getpid(), number)

    handler, stack = ctypes.CFUNCTYPE(None, ctypes.c_int)(handle), ctypes.create_string_buffer(_STACK_BYTES)
    _kept.extend([handler, stack])
    entry = _on_aligned_stack(handler, unwinder) if platform.machine() == "x86_64" else handler
    # The first call allocates under the unwinder's lock. A broken heap would abort there, and the handler would wait.
    libc.backtrace(addresses, _DEPTH)
    # Python's handler prints its own frames, and then calls the one that it found in place.
    faulthandler.disable()
    for number in _FATAL:
        libc.signal(number, entry)
    faulthandler.enable()
    libc.sigaltstack((ctypes.c_size_t * 3)(ctypes.addressof(stack), 0, _STACK_BYTES), None)
