import os

import pytest

from opdiff.oracles.targets import DEFAULTS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.originalname == "test_saved" and item.callspec.params["target"] not in DEFAULTS:
            item.add_marker(pytest.mark.nightly)
