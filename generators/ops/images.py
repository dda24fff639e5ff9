"""ImageDecoder, on the lossless formats."""

import io
from typing import Any

import numpy as np

from ...engine.ir.dtypes import UINT8
from ..nodes import Builder, generator

ENCODINGS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("PNG", {}),
    ("BMP", {}),
    ("PPM", {}),
    ("TIFF", {}),
    ("TIFF", {"compression": "tiff_lzw"}),
    ("WEBP", {"lossless": True, "method": 0}),
)


@generator("ImageDecoder")
def image_decoder(g: Builder) -> None:
    from PIL import Image

    (kind, options), pixel_format = g.choice(ENCODINGS), g.maybe("RGB", "BGR", "Grayscale")
    mode = g.choice(("L", "1") if pixel_format == "Grayscale" else ("RGB", "RGB", "L", "1", "P", "RGBA"))
    shape = (g.dim(zero=False), g.width(zero=False, most=33, longest=1024), 3)
    image = Image.fromarray(g.rng().integers(0, 256, shape, np.uint8))
    stream = io.BytesIO()
    image.convert("RGB" if kind == "PPM" and mode in ("P", "RGBA") else mode).save(stream, kind, **options)
    g.emit(g.given(np.frombuffer(stream.getvalue(), UINT8)), pixel_format=pixel_format)
