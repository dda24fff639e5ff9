"""Writes small models as exporters, converters and quantizers write them, for `everyday_forms.py` to count.

python benchmarks/written_models.py FOLDER [--part layers|transformers|sklearn|public]

It needs `pip install transformers onnxscript scikit-learn skl2onnx`. The weights are random, since only forms are
counted. A file is named `MODEL by TOOL.onnx`. Whatever a tool cannot write is printed and left out.
"""

import argparse
import logging
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import cache, partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import torch
from torch import nn
from torch.nn import functional as F

Writer = Callable[[Path], object]
Source = tuple[str, nn.Module, dict[str, torch.Tensor]]
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 64, "vocab_size": 99}
ENCODERS = ("bert", "deberta-v2", "mpnet", "modernbert")
DECODERS = ("gpt2", "llama", "gemma2", "qwen3", "gpt_neox", "bloom")
VISION = {
    "vit": SIZES | {"image_size": 32, "patch_size": 8},
    "swin": {"embed_dim": 8, "depths": [2], "num_heads": [2], "image_size": 32, "window_size": 4},
    "convnext": {"hidden_sizes": [8, 16], "depths": [1, 1], "num_stages": 2},
    "resnet": {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]},
    "mobilenet_v2": {"depth_multiplier": 0.1},
    "segformer": {"num_encoder_blocks": 1, "depths": [1], "hidden_sizes": [8]},
}
PUBLIC = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


class Call(nn.Module):
    def __init__(self, function: Callable[..., Any], *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*self.parts, *inputs)


def _each(*parts: nn.Module) -> Call:
    return Call(lambda *given: [part(given[-1]) for part in given[:-1]], *parts)


def layers() -> Iterator[Source]:
    """torch's layers and functions, by the chapters of its manual, with the arguments that models give them."""
    image, rows, ids = torch.randn(2, 8, 16, 16), torch.randn(2, 8, 16), torch.randint(8, (2, 8))
    conv, up, pad = partial(nn.Conv2d, 8, 8), partial(F.interpolate, scale_factor=2), partial(F.pad, pad=(1, 1, 1, 1))
    activations = "ReLU ReLU6 LeakyReLU PReLU ELU SELU GELU SiLU Mish Hardswish Hardsigmoid Sigmoid Tanh Softplus GLU"
    unary = "abs neg exp log log1p sqrt rsqrt reciprocal sin cos atan erf floor ceil round sign isnan isinf nan_to_num"
    of_images = {
        "convolutions": _each(
            *(conv(1), conv(3, 2, 1), conv(3, padding="same"), conv(3, padding=2, dilation=2), conv(3, groups=8)),
            *(conv(3, padding=1, padding_mode="reflect"), nn.ConvTranspose2d(8, 4, 3, 2, 1, 1)),
            nn.ConvTranspose2d(8, 4, 2, 2),
        ),
        "convolution blocks": nn.Sequential(
            *(conv(3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), conv(1), nn.SiLU(), conv(1), nn.ReLU6()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(8, 4), nn.Softmax(-1)),
        ),
        "pooling": _each(
            *(nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(3, 2, ceil_mode=True), nn.MaxPool2d(2, return_indices=True)),
            *(nn.AvgPool2d(2), nn.AvgPool2d(3, 1, 1), nn.AvgPool2d(3, 2, 1, True, False), nn.AdaptiveAvgPool2d(4)),
        ),
        "norms": _each(
            nn.BatchNorm2d(8),
            nn.GroupNorm(2, 8),
            nn.InstanceNorm2d(8, affine=True),
            nn.LayerNorm(16),
            Call(F.normalize),
        ),
        "resizing": Call(
            lambda x: [
                *(up(x, mode=mode) for mode in ("nearest", "bilinear", "bicubic")),
                *(F.interpolate(x, (9, 9), mode="bilinear", align_corners=each) for each in (False, True)),
                *(F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), up(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)),
            ]
        ),
        "antialiased resizing": Call(lambda x: F.interpolate(x, (9, 9), mode="bilinear", antialias=True)),
        "padding": Call(lambda x: [pad(x, mode=mode) for mode in ("constant", "reflect", "replicate", "circular")]),
        "sampling": Call(lambda x: [F.grid_sample(x, x[..., :2], align_corners=each) for each in (False, True)]),
        "affine grids": Call(lambda x: F.grid_sample(x, F.affine_grid(x[:, 0, :2, :3], [2, 8, 16, 16]))),
        "folding": Call(lambda x: F.fold(F.unfold(x, 2, stride=2), (16, 16), 2, stride=2)),
    }
    of_rows = {
        "activations": _each(
            *(getattr(nn, name)() for name in activations.split()), nn.GELU("tanh"), nn.LogSoftmax(-1)
        ),
        "convolutions of sound": _each(nn.Conv1d(8, 8, 3, 2, 1), nn.ConvTranspose1d(8, 4, 4, 2, 1), nn.AvgPool1d(2)),
        "LSTM": nn.LSTM(16, 8, batch_first=True, bidirectional=True),
        "GRU": nn.GRU(16, 8, batch_first=True),
        "RNN": nn.RNN(16, 8),
        "RMSNorm": nn.RMSNorm(16),
        "encoder layer": nn.TransformerEncoderLayer(16, 2, 32, batch_first=True),
        "causal attention": Call(lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3, is_causal=True)),
        "attention with a float mask": Call(
            lambda x: F.scaled_dot_product_attention(*[x[:, None]] * 3, (x[:, None, :, :8] > 0) * torch.finfo().min)
        ),
        "pointwise functions": Call(
            lambda x: [*(getattr(torch, name)(x) for name in unary.split()), x.clamp(0, 1), x.clamp(min=0), x**2, x % 2]
        ),
        "comparisons": Call(
            lambda x: [torch.where((x > 0) & (x <= 1) | ~(x == 2), x, 0), x.maximum(-x), x.minimum(-x), (x >= 0).any()]
        ),
        "reductions": Call(
            lambda x: [
                *(x.sum(), x.sum(1), x.mean(-1, True), x.amax(1), x.min(-1), x.argmax(-1), x.prod(1), x.var(-1)),
                *(x.norm(dim=-1), x.norm(1, -1), x.logsumexp(-1), x.cumsum(1), x.topk(3), x.sort(descending=True)),
            ]
        ),
        "products": Call(lambda x: [x @ x.transpose(1, 2), torch.einsum("bid,bjd->bij", x, x), x[0] @ x[0, 0]]),
        "shaping": Call(
            lambda x: [
                *(
                    *x.chunk(2, -1),
                    *x.split([2, 6], 1),
                    x.flip(1),
                    x.roll(1, 1),
                    x.repeat(1, 2, 1),
                    x.tril(),
                    x.triu(1),
                ),
                *(torch.stack([x, x]), x[:, :1].squeeze(1), x[:, ::2], x[:, -1], x[:, torch.arange(x.shape[1])]),
            ]
        ),
        "selection by a mask": Call(lambda x: [x[x > 0], x.nonzero(), x.masked_fill(x > 0, -torch.inf).softmax(-1)]),
        "spectrogram": Call(
            lambda x: torch.stft(x.flatten(1), 32, 8, window=torch.hann_window(32), return_complex=False)
        ),
        "Fourier transform": Call(lambda x: torch.fft.irfft(torch.fft.rfft(x))),
        "noise": Call(lambda x: [x + torch.randn_like(x), torch.rand_like(x), torch.multinomial(x[0].exp(), 1)]),
        "random masks": Call(lambda x: x * torch.bernoulli(x.sigmoid())),
    }
    with_ids = {
        "indexing": Call(
            lambda x, i: [
                *(x.gather(2, i[..., None]), x.scatter(2, i[..., None], 1), x.scatter_add(2, i[..., None], x[..., :1])),
                *(x.index_select(1, i[0]), x[i[:, 0] % 2, i[:, 1]], x[0].index_put((i[0],), x[1]), F.one_hot(i, 8)),
                *(i // 2, i.cumsum(1), i.sum(1), i.max(), i.clamp(0, 3), i.float(), i.bool(), i.int()),
            ]
        ),
        "losses": Call(lambda x, i: [F.cross_entropy(x[0], i[0]), F.nll_loss(x[0], i[0])]),
    }
    yield from ((f"torch's {name}", module, {"x": image}) for name, module in of_images.items())
    yield from ((f"torch's {name}", module, {"x": rows}) for name, module in of_rows.items())
    yield from ((f"torch's {name}", module, {"x": rows, "i": ids}) for name, module in with_ids.items())


def architectures() -> Iterator[Source]:
    from transformers import AutoConfig, AutoModel, DynamicCache

    def built(name: str, **sizes: Any) -> Any:
        return AutoModel.from_config(AutoConfig.for_model(name, **sizes))

    def decoded(model: Any, ids: Any, mask: Any, keys: Any, values: Any) -> Any:
        cache = DynamicCache()
        cache.update(keys, values, 0)
        return model(ids, attention_mask=mask, past_key_values=cache)[0], cache.layers[0].keys, cache.layers[0].values

    ids = torch.randint(3, 99, (2, 6))
    text, longer = {"ids": ids, "mask": torch.ones_like(ids)}, torch.ones(2, 9, dtype=torch.int64)
    for name in ENCODERS:
        yield name, Call(lambda model, i, m: model(i, attention_mask=m)[0], built(name, **SIZES, pad_token_id=0)), text
    for name in DECODERS:
        grouped = {"num_key_value_heads": 2, "head_dim": 8} if name in ("llama", "gemma2", "qwen3") else {}
        past = {kind: torch.randn(2, 2 if grouped else 4, 3, 8) for kind in ("keys", "values")}
        yield name, Call(decoded, built(name, **SIZES, **grouped)), text | {"mask": longer} | past
    t5 = built("t5", d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4, vocab_size=99, use_cache=False)
    yield "t5", Call(lambda model, i, m: model(i, attention_mask=m, decoder_input_ids=i)[0], t5), text
    for name, sizes in VISION.items():
        yield name, Call(lambda model, x: model(x)[0], built(name, **sizes)), {"x": torch.randn(2, 3, 32, 32)}
    sound = built("wav2vec2", **SIZES, conv_dim=[8, 8], conv_stride=[5, 2], conv_kernel=[10, 3])
    yield "wav2vec2", Call(lambda model, x: model(x)[0], sound), {"x": torch.randn(2, 400)}


def exporters(module: nn.Module, inputs: dict[str, torch.Tensor]) -> dict[str, Writer]:
    """The batch is dynamic, and so is the length of a text."""
    axes = {name: [0, 1] if name in ("ids", "mask") else [0] for name in inputs}
    shapes = tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes.values())
    export = partial(torch.onnx.export, module.eval(), tuple(inputs.values()), input_names=list(inputs), verbose=False)
    dynamo = partial(export, external_data=False, dynamic_shapes=(shapes,) if isinstance(module, Call) else shapes)
    script = partial(export, dynamo=False, dynamic_axes=axes)
    return {
        "torch.onnx.export": dynamo,
        "torch.onnx.export(dynamo=False)": partial(script, opset_version=17),
        "torch.onnx.export(dynamo=False, opset_version=13)": partial(script, opset_version=13),
        "torch.onnx.export(opset_version=23)": partial(dynamo, opset_version=23),
    }


def tools(source: Path, feeds: dict[str, Any], *, quantizes: bool) -> dict[str, Writer]:
    """onnxruntime's, each as a function of the path to write."""
    from onnxruntime import quantization
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers import float16, optimizer
    from onnxruntime.transformers.onnx_model import OnnxModel

    class Once(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self.get_next = partial(next, iter([feeds]), None)

        def get_next(self) -> Any: ...

    def optimized(path: Path) -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath, options.intra_op_num_threads = str(path), 1
        ort.InferenceSession(source, options)

    def in_float16(path: Path) -> None:
        # This way of saving sorts the Casts in among the other nodes.
        OnnxModel(float16.convert_float_to_float16(onnx.load(source))).save_model_to_file(str(path))

    def in_four_bits(path: Path) -> None:
        quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32)
        quantizer.process()
        onnx.save(quantizer.model.model, path)

    def static(path: Path, **options: Any) -> None:
        quantization.quantize_static(source, path, Once(), **options)

    converters: dict[str, Writer] = {
        "convert_float_to_float16": in_float16,
        "onnxruntime's optimizer": optimized,
    }
    operators = {"quant_format": quantization.QuantFormat.QOperator, "activation_type": quantization.QuantType.QUInt8}
    quantizers: dict[str, Writer] = {
        "quantize_dynamic": partial(quantization.quantize_dynamic, source),
        "quantize_static": static,
        "quantize_static(per_channel=True)": partial(static, per_channel=True),
        "quantize_static(QOperator)": partial(static, **operators),
        "MatMulNBitsQuantizer": in_four_bits,
        "optimize_model": lambda path: optimizer.optimize_model(str(source), opt_level=0).save_model_to_file(str(path)),
    }
    return converters | quantizers if quantizes else converters


def pipelines() -> Iterator[tuple[str, Writer]]:
    from skl2onnx import to_onnx
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.utils import all_estimators

    names = """
        StandardScaler MinMaxScaler Normalizer Binarizer SimpleImputer PCA PolynomialFeatures KBinsDiscretizer KMeans
        SelectKBest LogisticRegression LinearRegression Ridge SVC SVR LinearSVC DecisionTreeClassifier GaussianNB
        RandomForestClassifier RandomForestRegressor GradientBoostingClassifier GradientBoostingRegressor MLPClassifier
        KNeighborsClassifier GaussianProcessRegressor OneHotEncoder OrdinalEncoder
    """
    kinds, numbers = dict(all_estimators()), np.random.default_rng(0).normal(size=(30, 12)).astype(np.float32)
    texts = np.array(["a red fox", "the lazy dog", "one red dog"] * 10, object)

    def write(estimator: Any, data: Any, classes: int, path: Path) -> None:
        onnx.save(to_onnx(estimator.fit(data, np.arange(30) % classes), data[:1]), path)

    for name in names.split():
        data = texts[:, None] if name.endswith("Encoder") else numbers
        yield name, partial(write, kinds[name](), data, 3)
        if name.endswith(("Classifier", "SVC", "LogisticRegression")):
            yield f"binary {name}", partial(write, kinds[name](), data, 2)
    yield "TfidfVectorizer", partial(write, make_pipeline(TfidfVectorizer(), kinds["MultinomialNB"]()), texts, 3)


def written(folder: Path, name: str, writer: Writer) -> Path | None:
    path = folder / f"{name}.onnx"
    try:
        if not path.exists():
            with redirect_stdout(StringIO()):
                writer(path)
    # Each tool refuses in its own way.
    except Exception as error:
        print(f"{name}: {' '.join(str(error).split())[:160]}", flush=True)
        path.unlink(missing_ok=True)
    return path if path.exists() else None


def write_torch(sources: Callable[[], Iterator[Source]], folder: Path) -> None:
    for name, module, inputs in sources():
        paths = [written(folder, f"{name} by {tool}", writer) for tool, writer in exporters(module, inputs).items()]
        # onnxruntime's tools know the older exporter's patterns best.
        if source := paths[1] or paths[0]:
            feeds = {key: value.numpy() for key, value in inputs.items()}
            for tool, writer in tools(source, feeds, quantizes=sources is architectures or "conv" in name).items():
                written(folder, f"{name} by {tool}", writer)


def write_sklearn(folder: Path) -> None:
    for name, writer in pipelines():
        written(folder, f"{name} by skl2onnx", writer)


def write_public(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    for name, place in PUBLIC.items():
        written(folder, name, lambda path, place=place: path.symlink_to(hf_hub_download(*place)))
    for path in Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx"):
        written(folder, f"{path.stem.removeprefix('light_')} of onnx's model zoo", partial(shutil.copy, path))


if __name__ == "__main__":
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    parts = {
        "layers": partial(write_torch, layers),
        "transformers": partial(write_torch, architectures),
        "sklearn": write_sklearn,
        "public": write_public,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", action="append", choices=parts)
    chosen = parser.parse_args()
    chosen.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    ort.set_default_logger_severity(4)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # Each export would list all of onnxscript's operators anew, which is most of a small model's cost.
    ONNXRegistry.from_torchlib = staticmethod(cache(ONNXRegistry.from_torchlib))
    for part in chosen.part or parts:
        parts[part](chosen.folder)
