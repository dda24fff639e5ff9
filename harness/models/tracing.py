"""What running a user's model on the engine takes: memory, and a runtime for the nodes that the engine lacks."""

import ctypes
import resource
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psutil

from ...engine.example import Example
from ...engine.numerics.tensor import Plain
from ...engine.trace.trace import CannotTrace
from ...oracles.targets import WITNESSES
from ..errors import BadInput
from ..judging.runner import Runner

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def borrowed(runner: Runner, example: Example, preferred: Sequence[str] = ()) -> list[Plain] | None:
    names = (name for name in (*preferred, *WITNESSES) if not runner.workers.target(name).infers)
    outputs = (runner.observe(name, example).answer.outputs for name in names)
    return next(filter(None, outputs), [None])[0]


@contextmanager
def within_limits() -> Iterator[None]:
    """Caps the memory, so that a kernel that asks for too much fails and the process is not killed."""
    before, free = resource.getrlimit(resource.RLIMIT_DATA), psutil.virtual_memory().available
    if before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + free, before[1]))
    # glibc would hand each large scratch array back to the kernel, and fault it in again for the next.
    for setting, size in ((_M_TRIM_THRESHOLD, 2**31 - 1), (_M_MMAP_MAX, 0)):
        ctypes.CDLL(None).mallopt(setting, size)
    try:
        yield
    except CannotTrace as error:
        raise BadInput(str(error)) from None
    except MemoryError as error:
        raise BadInput(f"the model is past the limit of this machine's free memory. {error}") from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
