"""Lists the releases of a package, and searches them for the one in which a behaviour began or ended."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from .environments import PIP, build, output_of
from .targets import BUILT_IN, Target, TargetError

_RESULTS = {True: "fails", False: "passes", None: "lacks something, or fails in another way"}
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


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]


def bisect(
    target: Target, version: str, fails: Callable[[str, str], bool | None], say: Callable[[str], object]
) -> None:
    """Searches from the version that fails. `fails` gets the name of an installed release, and its number."""
    if not target.package:
        raise TargetError(f"{target.name} has no releases that pip installs; compare two with `opdiff replay --target`")

    @cache
    def tested(release: str) -> bool | None:
        for name in installed(target, release):
            with suppress(TargetError):
                result = fails(name, release)
                say(f"{target.package} {release} {_RESULTS[result]}")
                return result
        say(f"{target.package} {release} does not install or start")
        return None

    # An exporter's version names two packages, and a build from source may be no release.
    known, own = releases_of(target.package), _numbers(version.rpartition(f"{target.package} ")[2])
    starts = [each for each in known if _numbers(each) >= own][:1] or known[-1:]
    if not (starts and tested(starts[0])):
        raise TargetError(f"no release of {target.package} near {version} fails as the case does")
    search(known, starts[0], tested)
