"""Lists the releases of a package, and searches them for the one in which a behaviour began or ended."""

import re
from collections.abc import Callable, Iterator, Sequence

from .environments import PIP, build, output_of
from .targets import BUILT_IN, Target, TargetError

_SKIPS = 2
"""How many releases in a row may be beyond testing before the search takes the rest for such."""


def releases_of(package: str) -> list[str]:
    """Returns the final releases that pip offers this Python, oldest first."""
    listing = output_of([*PIP, "index", "versions", package], f"list the releases of {package}")
    listed = re.search(r"Available versions: (.*)", listing)
    return listed[1].split(", ")[::-1] if listed else []


def installed(target: Target, release: str) -> Iterator[str]:
    """Yields names for a release of the target on the same CPU, each in an environment that it may start in."""
    requirements = [f"{target.package}=={release}"]
    if target.baseline and BUILT_IN[target.baseline.partition("[")[0]].package != target.package:
        requirements.append(BUILT_IN[target.baseline].package)
    # Wheels from before NumPy 2 do not say that they cannot be imported beside it.
    for more in ([], ["numpy<2"]):
        try:
            yield f"{target.product}@{build(requirements + more, target.emulated_cpu)}"
        except TargetError:
            return


def last_failing(releases: Sequence[str], fails: Callable[[str], bool | None]) -> int:
    """Returns how many of the releases fail in a row. They lead away from one that fails.

    `fails` gives None for a release that cannot be tested, for which the next one then stands in.
    """
    low, high = 0, len(releases)
    while low < high:
        middle = (low + high) // 2
        answers = ((at, fails(releases[at])) for at in range(middle, min(middle + _SKIPS, high)))
        at, is_failing = next((each for each in answers if each[1] is not None), (middle, False))
        low, high = (at + 1, high) if is_failing else (low, middle)
    return low


def search(releases: Sequence[str], failing: str, fails: Callable[[str], bool | None]) -> None:
    """Asks `fails` about the releases that tell where a bug began, and where it was fixed."""
    at = releases.index(failing)
    last_failing(releases[:at][::-1], fails)
    if releases[at + 1 :] and not fails(releases[-1]):
        last_failing(releases[at + 1 : -1], fails)
