"""Random operators. No value of theirs can be checked, so they have shape rules only."""

from collections.abc import Sequence

from ..errors import require
from ..inference.rules import check_rank
from ..ir.dims import fresh
from ..ir.dtypes import from_code
from ..ir.graph import TensorType
from ..registry import shape_only


@shape_only("RandomNormal")
@shape_only("RandomUniform")
def random_type(*, shape: Sequence[int], dtype: int) -> TensorType:
    require(all(dim >= 0 for dim in shape), f"shape {list(shape)} holds a negative dim")
    return TensorType(from_code(dtype), tuple(shape))


@shape_only("Bernoulli")
@shape_only("RandomNormalLike")
@shape_only("RandomUniformLike")
def random_like_type(x: TensorType, *, dtype: int | None) -> TensorType:
    return TensorType(x.dtype if dtype is None else from_code(dtype), x.dims)


@shape_only("Multinomial")
def multinomial_type(x: TensorType, *, dtype: int, sample_size: int) -> TensorType:
    require(sample_size >= 0, f"sample_size {sample_size} is negative")
    if x.dims is not None:
        check_rank(x, [2], "input")
    return TensorType(from_code(dtype), (x.dims[0] if x.dims else fresh(), sample_size))
