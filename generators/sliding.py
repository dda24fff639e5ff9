"""Images, and windows that fit them."""

from collections.abc import Sequence
from typing import Any

from .builder import Ref
from .contents import Need
from .nodes import Builder

_LENGTHS = (1, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8)


def image_shape(g: Builder, ranks: Sequence[int] = (1, 2, 2, 2, 3), *, hollow: bool = True) -> tuple[int, ...]:
    """[batch, channels, *lengths], with one of `ranks` lengths. Unless `hollow`, none of those is ever 0."""
    rank = g.choice(ranks)
    if g.longs:
        return _real_image_shape(g, rank)
    dims = [g.choice((1, 1, 2, 3)), g.choice((1, 1, 2, 2, 3, 4, 6))]
    dims += [min(g.choice(_LENGTHS), 4 if rank > 2 else 8) for _ in range(rank)]
    if g.chance(0.25):
        dims[g.choice((1, 1, -1))] = g.choice((7, 8, 9, 15, 16, 17, 32, 33) if rank < 3 else (8, 9, 16))
    if g.empty:
        dims[g.choice((0, 0, 1, -1) if hollow else (0, 0, 1))] = 0
    return tuple(dims)


def _real_image_shape(g: Builder, rank: int) -> tuple[int, ...]:
    channels, length = g.choice(((128, 28), (256, 14), (512, 7), (64, 32), (32, 56), (3, 112)))
    # Further long dims, such as that of a filter bank, would take seconds.
    g.longs, length = 0, round(length ** (2 / rank))
    return 1, channels + g.choice((0, 0, 1, -1)), *(length + g.choice((0, 0, 1, -1)) for _ in range(rank))


def image(
    g: Builder, need: Need = "any", ranks: Sequence[int] = (1, 2, 2, 2, 3), *, hollow: bool = True, **options: Any
) -> Ref:
    return g.operand(
        min(ranks) + 2,
        max(ranks) + 2,
        need,
        shape=lambda: image_shape(g, ranks, hollow=hollow),
        fits=lambda shape: hollow or 0 not in shape[2:],
        **options,
    )


def steps(g: Builder, name: str, rank: int) -> list[int] | None:
    """Strides or dilations, or None to leave them unset."""
    return [g.choice((1, 1, 2, 2, 3)) for _ in range(rank)] if g.has(name) and g.chance(0.5) else None


def auto_pad(g: Builder) -> str | None:
    modes = (None, None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_UPPER", "SAME_LOWER", "SAME_LOWER")
    return g.choice(modes) if g.has("auto_pad") else None


def window(g: Builder, lengths: Sequence[int], *, wide_pads: float = 0.2) -> tuple[list[int], dict[str, Any]]:
    """A kernel that fits the lengths, with its auto_pad, pads, strides and dilations.

    `wide_pads` is the chance that a padding may be as long as the kernel.
    """
    rank, mode = len(lengths), auto_pad(g)
    if 0 in lengths and mode == "VALID":
        mode = None
    strides, dilations = steps(g, "strides", rank), steps(g, "dilations", rank)
    padded = mode in (None, "NOTSET") and (0 in lengths or g.chance(0.6))
    wide, even = padded and g.chance(wide_pads), padded and g.chance()
    kernel, befores, afters = [], [], []
    for length, dilation in zip(lengths, dilations or [1] * rank):
        size = g.choice((1, 2, 2, 3, 3, 3, 4, 5) if rank < 3 else (1, 2, 2, 3))
        most = size + 1 if wide else size - 1 if padded else 0
        before = g.integer(length == 0 and padded, max(most, length == 0 and padded))
        after = before if even else g.integer(0, most)
        if mode not in ("SAME_UPPER", "SAME_LOWER"):
            size = min(size, (length + before + after - 1) // dilation + 1)
            if not wide and length:
                before, after = min(before, (size - 1) * dilation), min(after, (size - 1) * dilation)
        kernel.append(size)
        befores.append(int(before))
        afters.append(int(after))
    pads = befores + afters if padded else None
    return kernel, {"auto_pad": mode, "pads": pads, "strides": strides, "dilations": dilations}
