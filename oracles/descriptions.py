"""Where onnx and onnxruntime describe their operators."""

from typing import NamedTuple

import onnx

from ..engine.ir.graph import bare, domain_of

_CONTRIB = "https://github.com/microsoft/onnxruntime/blob/main/docs/ContribOperators.md"


class Link(NamedTuple):
    text: str
    address: str


def description_of(op: str, version: int) -> Link | None:
    """A version of 0 stands for the newest."""
    name, domain = bare(op), domain_of(op)
    if domain == "com.microsoft" and name.isidentifier():
        return Link(f"com.microsoft.{name}", f"{_CONTRIB}#com.microsoft.{name}")
    if not onnx.defs.has(name, domain):
        return None
    page = f"https://onnx.ai/onnx/operators/onnx_{domain.replace('.', '')}_{name}.html"
    anchor = f"#{domain.replace('.', '-')}-{name.lower()}-{version}".replace("#-", "#")
    return Link(f"{name}-{version}", page + anchor) if version else Link(name, page)
