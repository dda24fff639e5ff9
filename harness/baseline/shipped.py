"""The accepted cases that come with opdiff, without their folders. `make docs` writes their index."""

import gzip
from importlib.resources import files

from pydantic import TypeAdapter

from .case import Case

INDEX_FILE = "shipped.json.gz"


def shipped_cases() -> list[Case]:
    return TypeAdapter(list[Case]).validate_json(gzip.decompress(files(__package__).joinpath(INDEX_FILE).read_bytes()))
