"""Several releases of one product."""

import re


def release_order(version: str) -> list[int]:
    """Returns a version's leading numbers. A build's label says nothing about its age."""
    numbers = re.search(r"\d+(\.\d+)*", version)
    return list(map(int, numbers[0].split("."))) if numbers else []
