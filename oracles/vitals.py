"""What a process that gives no answer is doing."""

from contextlib import suppress

import psutil

_MOST_STARVED = 10


def processor_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def is_starved(process: psutil.Process, computed: float, waited: float, timeout: float) -> bool:
    """On a busy machine, a process that is ready to run but has not had its time yet is not hung."""
    ready = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return ready and computed < timeout and waited < _MOST_STARVED * timeout


def resident_size(process: psutil.Process) -> int:
    """With that of the processes it started, such as a user's command."""
    size = process.memory_info().rss
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            size += child.memory_info().rss
    return size
