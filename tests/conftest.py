import os
import tempfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
# What timed runs remember of targets must not pass between the tests and their user.
_CACHE = tempfile.TemporaryDirectory(prefix="opdiff-tests-")
os.environ["XDG_CACHE_HOME"] = _CACHE.name
