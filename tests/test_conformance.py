"""Every operator and family on the default targets, and every committed case. Triton has tests of its own."""

from opdiff.harness.pytest_plugin import conformance
from opdiff.oracles.targets import DEFAULTS

TestConformance = conformance(*(name for name in DEFAULTS if name != "triton"), examples=2, save_in="reports/new-cases")
