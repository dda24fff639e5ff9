"""Learns what a target lacks, so that a timed run does not draw what will be refused."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from ...engine.ir.dtypes import BY_NAME
from ...generators.scope import Form
from ..errors import BadInput
from ..files import write_atomically

Outcome: TypeAlias = Literal["passed", "failed", "refused"]
_FOR_A_FORM, _FOR_A_PART, _FOR_A_WHOLE = 2, 3, 8
"""Refusals, without any run, that rule out a form; an operator's version or dtype; an operator or a dtype."""
_UNUSUAL_DTYPES = BY_NAME.keys() - {"float32"}


def _covering(form: Form) -> dict[Form, int]:
    op, version, dtype = form
    parts = dict.fromkeys([(op, version, ""), (op, 0, dtype)], _FOR_A_PART)
    return {form: _FOR_A_FORM} | parts | dict.fromkeys([(op, 0, ""), ("", 0, dtype)], _FOR_A_WHOLE)


class Lessons(NamedTuple):
    lacking: frozenset[Form] = frozenset()
    faulty: frozenset[Form] = frozenset()
    """Those that mostly fail, or are mostly refused. In a graph they would only stand in front of other bugs."""
    doubtful: frozenset[Form] = frozenset()
    """Those that have never run, of an operator that is refused in some form. Single nodes try them first."""


class Support:
    def __init__(self) -> None:
        self._seen: Counter[tuple[Form, Outcome]] = Counter()
        self._sums: defaultdict[Form, Counter[Outcome]] = defaultdict(Counter)
        self.lessons = Lessons()

    def learn(self, seen: Mapping[tuple[Form, Outcome], int]) -> None:
        self._seen.update(seen)
        touched: dict[Form, int] = {}
        for (form, outcome), count in seen.items():
            touched |= (covering := _covering(form))
            for each in covering:
                # That one operator takes no strings says little about strings.
                self._sums[each][outcome] += count if each[0] else min(count, 1)
        sums = {form: self._sums[form] for form in touched}
        lacking = {f for f, n in sums.items() if n["refused"] >= touched[f] and not n["passed"] + n["failed"]}
        faulty = {f for f, n in sums.items() if all(f) and n["failed"] + n["refused"] >= max(touched[f], n["passed"])}
        refused = {form for form, n in sums.items() if form[0] and n["refused"]}
        others = {(op, 0, dtype) for op, *rest in refused if not any(rest) for dtype in _UNUSUAL_DTYPES}
        doubtful = {form for form in refused | others if not self._sums[form]["passed"] + self._sums[form]["failed"]}
        pairs = zip(self.lessons, (lacking, faulty, doubtful))
        self.lessons = Lessons(*(before.difference(touched) | now for before, now in pairs))

    def recall(self, path: Path) -> None:
        """The file is only a cache: if it is missing or spoilt, the run learns anew."""
        with suppress(OSError, ValueError, TypeError):
            rows = json.loads(path.read_bytes())
            self.learn({((str(op), int(v), str(dtype)), outcome): int(n) for op, v, dtype, outcome, n in rows})

    def remember(self, path: Path) -> None:
        """Failures are left out. They are for cases to keep."""
        rows = [[*form, outcome, min(n, _FOR_A_WHOLE)] for (form, outcome), n in self._seen.items()]
        with suppress(OSError, BadInput):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps([row for row in rows if row[3] != "failed"]).encode())


def cache_file(product: str, version: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opdiff", "support")
    return folder / (re.sub(r"[^\w.]+", "-", f"{product} {version}")[:200] + ".json")
