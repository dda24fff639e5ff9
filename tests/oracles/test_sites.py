"""Reading a site out of what runtimes print."""

import ctypes
import sys

import pytest

from opdiff.oracles import crashes, sites, symbols

PANIC = """noise
thread '<unnamed>' (77) panicked at core/src/ops/array/one_hot.rs:91:13:
index out of bounds
stack backtrace:
   0: __rustc::rust_begin_unwind
   1: core::panicking::panic_fmt
   2: <tract_core::ops::array::OneHot<T> as tract_core::ops::EvalOp>::eval::{closure#0}
   3: Py_BytesMain
             at /build/Modules/main.c:734:12
"""


def test_a_panic_gives_its_message_and_its_place():
    assert crashes.last_words(PANIC) == "panicked at core/src/ops/array/one_hot.rs:91:13:\nindex out of bounds"
    assert crashes.frames(PANIC, []) == ("core/src/ops/array/one_hot.rs:91", "tract_core::ops::array::OneHot::eval")
    in_a_library = PANIC.replace("core/src/ops/array/one_hot", "/root/.cargo/registry/src/x/ndarray-0.17/src/lib")
    assert crashes.frames(in_a_library, []) == ("tract_core::ops::array::OneHot::eval",)


@pytest.mark.parametrize(
    ("message", "frames"),
    [
        ("FAIL : /onnxruntime_src/onnxruntime/core/pad.cc:441 Status PadImpl()", ["onnxruntime/core/pad.cc:441"]),
        (
            "Exception from src/core.cpp:9:\nCheck 'a' failed at src/op/pad.cpp:7:",
            ["src/op/pad.cpp:7", "src/core.cpp:9"],
        ),
        ("/mnt/temp/_work/1/s/onnxruntime/core/pad.cc:441 Status", ["onnxruntime/core/pad.cc:441"]),
        ("/onnxruntime_src/onnxruntime/cuda/common.cuh:12 failed", ["onnxruntime/cuda/common.cuh:12"]),
        ("no place", []),
    ],
)
def test_a_native_error_gives_the_lines_that_it_names(message, frames):
    assert sites.of_error(RuntimeError(message), []) == frames


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (b"_ZN2at6native3addIfEEvRKNS_6TensorE", "at::native::add"),
        (b"_ZN10tract_core3ops4eval17h0123456789abcdefE", "tract_core::ops::eval"),
        (
            b"_RNvMs2_NtNtCsjqUUbvLeHP0_10tract_data3dim4treeNtB5_4TDim8simplify",
            "tract_data::dim::tree::TDim::simplify",
        ),
        (b"plain_c", "plain_c"),
    ],
)
def test_symbols_read_plainly(symbol, name):
    assert symbols._demangled(symbol) == name


def test_a_function_is_found_in_a_library():
    libm, found = ctypes.CDLL("libm.so.6"), (ctypes.c_size_t * 4)()
    ctypes.CDLL(None).dladdr(libm.nan, found)
    assert "nan" in symbols.function_at(ctypes.string_at(found[0]).decode(), found[3] - found[1])
    assert symbols.function_at(sys.executable + ".gone", 16).endswith("+0x10")


def test_a_trap_of_webassembly_has_its_words_and_its_frames():
    log = "RuntimeError: divide by zero\n    at wasm://wasm/03:wasm-function[7]:0x8d\n    at Dc (file:///a.mjs:5:6)\n"
    assert crashes.last_words(log) == "RuntimeError: divide by zero"
    assert crashes.frames(log, []) == ("wasm-function[7]",)
