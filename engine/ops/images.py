"""ImageDecoder. Only what a lossless format fixes is judged."""

import io

import numpy as np

from ..errors import Undefined, require
from ..inference.rules import check_rank
from ..ir.dims import Shape, fresh
from ..ir.dtypes import UINT8
from ..ir.graph import TensorType
from ..limits import check_size
from ..numerics.tensor import Tensor
from ..registry import operator

_FORMATS = ("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")
_PLAIN_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
_LOSSLESS_TIFF = ("raw", "packbits", "tiff_lzw", "tiff_adobe_deflate", "tiff_deflate")


def image_decoder_shape(stream: TensorType, *, pixel_format: str) -> Shape:
    require(pixel_format in ("RGB", "BGR", "Grayscale"), f"pixel_format {pixel_format!r} is unknown")
    if stream.dims is not None:
        check_rank(stream, [1], "encoded_stream")
    return fresh(), fresh(), 1 if pixel_format == "Grayscale" else 3


def _is_exact(kind: str | None, data: bytes, compression: object) -> bool:
    """Lossless, with 8 bits a channel at most. Decoders narrow more bits, and scale other ranges, in their own ways."""
    if kind == "PPM":
        return data[:2] in (b"P1", b"P4") or data.split(None, 4)[3:4] == [b"255"]
    exact = {"BMP": data[28:29] != b"\x10", "PNG": data[24:25] != b"\x10", "WEBP": data[12:16] == b"VP8L"}
    return (exact | {"TIFF": compression in _LOSSLESS_TIFF}).get(kind or "", False)


@operator("ImageDecoder", image_decoder_shape)
def image_decoder(stream: Tensor, *, pixel_format: str) -> Tensor:
    from PIL import Image

    data = stream.exactly().tobytes()
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        check_size("the image", 4 * image.width * image.height, 2**26)
        pixels, gray = np.asarray(image.convert("RGBA")), np.asarray(image.convert("L"))
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError):
        raise Undefined('the stream does not decode, and the shape of the "empty matrix" is open') from None
    is_exact = image.mode in _PLAIN_MODES and _is_exact(image.format, data, image.info.get("compression"))
    # Transparency may be dropped or blended, and colours weigh differently in a gray.
    is_open = (pixels[..., 3:] != 255) | (not is_exact)
    if pixel_format == "Grayscale":
        return Tensor(gray[..., None], UINT8).opened(is_open | (np.ptp(pixels[..., :3], -1, keepdims=True) > 0))
    return Tensor(pixels[..., :3] if pixel_format == "RGB" else pixels[..., 2::-1], UINT8).opened(is_open)
