"""Replays the case in this folder. It needs opdiff, for its engine or to run what came before the model."""

import sys
from pathlib import Path

from opdiff.harness.cli import main

sys.argv[1:] = ["replay", str(Path(__file__).resolve().parent)]
main()
