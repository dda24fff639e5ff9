"""One module per operator family, each with its kernels and the launchers that prepare their arguments."""

from .. import mode  # noqa: F401
