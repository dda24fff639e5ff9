"""Names a function of a native library, by its symbol or, in a stripped build, by the source file that it mentions."""

import ctypes
import re
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from .sites import plain_name

_SECTION = np.dtype("u4, u4, u8, u8, u8, u8, u4, u4, u8, u8")
_SECTION.names = ("name", "type", "flags", "address", "offset", "size", "link", "info", "align", "entry")
_SYMBOL = np.dtype([("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("at", "u8"), ("size", "u8")])
_SYMBOL_TABLES, _FUNCTION, _AARCH64 = (2, 11), 2, 183
_SOURCE = re.compile(rb"[\w./+-]*?([\w+-]+\.(?:cc|cpp|rs))\0")
# In x86-64 code: `lea register, [rip + offset]`, and the table of where each function starts.
_ADDRESS_TAKEN = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....)", re.DOTALL)
_STARTS = b".eh_frame_hdr"
_RUST_PART = re.compile(r"[sB][0-9A-Za-z]*_|(\d+)_?")
_MOST_PARTS = 7


class _Library:
    """A 64-bit little-endian ELF file."""

    def __init__(self, path: str) -> None:
        self._data = np.memmap(path, np.uint8, "r").data
        first, count, names = struct.unpack_from("<Q12xHH", self._data, 40)
        self._sections = np.frombuffer(self._data, _SECTION, count, first)
        self._names = self._sections[names]
        self._is_arm = struct.unpack_from("<H", self._data, 18) == (_AARCH64,)

    def _bytes(self, section: np.void) -> memoryview:
        return self._data[int(section["offset"]) : int(section["offset"] + section["size"])]

    def _text(self, table: np.void, at: int) -> bytes:
        return bytes(self._bytes(table)[at : at + 4096]).partition(b"\0")[0]

    def _read(self, address: int, size: int) -> bytes:
        starts, sizes = self._sections["address"].astype(int), self._sections["size"].astype(int)
        within = self._sections[(starts > 0) & (starts <= address) & (address < starts + sizes)]
        return b"".join(self._bytes(each)[address - int(each["address"]) :][:size] for each in within[:1])

    def symbol(self, start: int) -> bytes:
        for table in self._sections[np.isin(self._sections["type"], _SYMBOL_TABLES)]:
            symbols = np.frombuffer(self._bytes(table), _SYMBOL)
            for found in symbols[(symbols["at"] == start) & (symbols["info"] & 15 == _FUNCTION)]:
                return self._text(self._sections[table["link"]], int(found["name"]))
        return b""

    def source(self, start: int) -> str:
        """Its checks name their file. One that names several has inlined the others, and it is not known which."""
        files = set[bytes]()
        for table in (each for each in self._sections if self._text(self._names, int(each["name"])) == _STARTS):
            starts = np.frombuffer(self._bytes(table)[12:], "i4")[::2].astype(int) + int(table["address"])
            code = self._read(start, int(starts[starts > start].min(initial=start + 2**16)) - start)
            for address in (_arm_addresses if self._is_arm else _x86_addresses)(code, start):
                files.update([match[1]] if (match := _SOURCE.match(self._read(address, 300))) else [])
        return files.pop().decode() if len(files) == 1 else ""


def _x86_addresses(code: bytes, start: int) -> Iterator[int]:
    for taken in _ADDRESS_TAKEN.finditer(code):
        yield start + taken.end() + int.from_bytes(taken[1], "little", signed=True)


def _arm_addresses(code: bytes, start: int) -> Iterator[int]:
    """Arm takes an address in two steps: `adrp` loads its page into a register, and `add` adds the rest."""
    pages: dict[int, int] = {}
    for at, word in enumerate(np.frombuffer(code, "<u4", len(code) // 4).tolist()):
        if word & 0x9F000000 == 0x90000000:
            distance = (word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3
            pages[word & 31] = ((start + 4 * at >> 12) + (distance ^ 2**20) - 2**20) << 12
        elif word & 0xFFC00000 == 0x91000000 and word >> 5 & 31 in pages:
            yield pages[word >> 5 & 31] + (word >> 10 & 0xFFF)


def _from_rust(symbol: str) -> str:
    """Of its second scheme, in which each part of a path follows its length."""
    parts, at = [], 0
    while match := _RUST_PART.search(symbol, at):
        at = match.end() + int(match[1] or 0)
        parts += [symbol[match.end() : at]] if at > match.end() else []
    return "::".join(parts[:_MOST_PARTS])


def _demangled(symbol: bytes) -> str:
    if symbol.startswith(b"_R"):
        return _from_rust(symbol.decode(errors="replace").partition(".")[0])
    demangle = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
    demangle.restype = ctypes.c_char_p
    text = (demangle(symbol, None, None, None) or symbol).decode(errors="replace").partition(" [clone")[0]
    for escape, character in (("..", "::"), ("_$LT$", "<"), ("$LT$", "<"), ("$GT$", ">"), ("$u20$", " ")):
        text = text.replace(escape, character)
    return plain_name(text)


@cache
def function_at(path: str, start: int) -> str:
    """`start` is the function's offset in the library."""
    place = f"{Path(path).name.partition('.')[0]}+{start:#x}"
    try:
        library = _Library(path)
        if symbol := library.symbol(start):
            return _demangled(symbol)
        return f"{place} of {source}" if (source := library.source(start)) else place
    except (OSError, ValueError, IndexError, struct.error):
        return place
