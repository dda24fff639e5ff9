"""Tensors that carry error radii, and the arithmetic that kernels are made of."""
