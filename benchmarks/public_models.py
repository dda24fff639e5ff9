"""Downloads or exports public models, with inputs and PyTorch's outputs for those that it exports.

It needs `pip install torch transformers timm onnxscript`, and 3 GB of disk.

python benchmarks/public_models.py FOLDER [NAME]...
"""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

SENTENCES = ["translate English to German: The house is wonderful, and the garden is large.", "summarize: It rains."]
TOKENS = {0: "batch", 1: "sequence"}


def _download(repository: str, file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copy(hf_hub_download(repository, file), path)


def _pretrained(kind: str, name: str, **options: Any) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(name, use_kernels=False, **options).float().eval()


def _tokens(name: str) -> dict[str, Any]:
    """Returns two sentences of unlike length, so that one is padded."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    encoded = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    return {key: encoded[key] for key in ("input_ids", "attention_mask")}


def _normal(*shape: int) -> Any:
    import torch

    return torch.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32))


def _export(
    path: Path,
    model: Any,
    call: Callable[..., Sequence[Any]],
    inputs: Mapping[str, Any],
    outputs: Sequence[str],
    dims: Mapping[str, Mapping[int, str]],
    *,
    dynamo: bool,
) -> None:
    """Writes the model, and beside it the inputs and what PyTorch makes of them."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: Any) -> tuple[Any, ...]:
            return tuple(call(self.model, *tensors))

    module, tensors = Wrapper().eval(), tuple(inputs.values())
    options: dict[str, Any] = {"opset_version": 17, "dynamic_axes": dims}
    if dynamo:
        shapes = (tuple(dims.get(name) for name in inputs),) if dims else None
        options = {"dynamic_shapes": shapes, "external_data": False, "verbose": False}
    with torch.no_grad():
        results = module(*tensors)
        names = {"input_names": list(inputs), "output_names": list(outputs)}
        torch.onnx.export(module, tensors, path, dynamo=dynamo, **names, **options)
    np.savez(path.with_suffix(".inputs.npz"), **{name: each.numpy() for name, each in inputs.items()})
    np.savez(path.with_suffix(".outputs.npz"), **{name: each.numpy() for name, each in zip(outputs, results)})


def _first(model: Any, *tensors: Any) -> Sequence[Any]:
    return [model(*tensors)[0]]


def _t5_encoder(path: Path) -> None:
    model = _pretrained("T5EncoderModel", "google-t5/t5-small", attn_implementation="eager")
    inputs = _tokens("google-t5/t5-small")
    _export(path, model, _first, inputs, ["hidden"], dict.fromkeys(inputs, TOKENS), dynamo=False)


def _t5_decoder(path: Path) -> None:
    model = _pretrained("AutoModelForSeq2SeqLM", "google-t5/t5-small", attn_implementation="eager")
    ids, mask = _tokens("google-t5/t5-small").values()
    hidden = model.encoder(ids, mask)[0].detach()
    inputs = {"input_ids": ids[:, :5].clone(), "encoder_hidden": hidden, "encoder_mask": mask}

    def call(model: Any, ids: Any, hidden: Any, mask: Any) -> Sequence[Any]:
        return [model(decoder_input_ids=ids, encoder_outputs=(hidden,), attention_mask=mask, use_cache=False).logits]

    dims = dict.fromkeys(inputs, TOKENS) | {"input_ids": {0: "batch", 1: "new"}}
    _export(path, model, call, inputs, ["logits"], dims, dynamo=False)


def _whisper_encoder(path: Path) -> None:
    model = _pretrained("WhisperModel", "openai/whisper-tiny", attn_implementation="eager").encoder
    _export(path, model, _first, {"features": _normal(1, 80, 3000) / 2}, ["hidden"], {}, dynamo=False)


def _whisper_decoder(path: Path) -> None:
    import torch

    model = _pretrained("WhisperForConditionalGeneration", "openai/whisper-tiny")
    hidden = model.model.encoder(_normal(1, 80, 3000) / 2)[0].detach()
    inputs = {"input_ids": torch.tensor([[50258, 50259, 50359, 50363, 440, 1782]]), "encoder_hidden": hidden}

    def call(model: Any, ids: Any, hidden: Any) -> Sequence[Any]:
        return [model(decoder_input_ids=ids, encoder_outputs=(hidden,), use_cache=False).logits]

    _export(path, model, call, inputs, ["logits"], {"input_ids": {1: "sequence"}}, dynamo=True)


def _images(name: str, path: Path, *, dynamo: bool, **options: Any) -> None:
    inputs = {"pixel_values": _normal(1, 3, 224, 224)}
    _export(path, _pretrained("AutoModel", name, **options), _first, inputs, ["hidden"], {}, dynamo=dynamo)


def _decoder(name: str, path: Path) -> None:
    """Exports one step of a language model, with its cache."""
    import torch
    from transformers import DynamicCache

    model = _pretrained("AutoModelForCausalLM", name, attn_implementation="eager")
    ids = _tokens(name)["input_ids"][:1].repeat(2, 1)
    with torch.no_grad():
        layers = model(ids[:, :4], use_cache=True).past_key_values.layers
    past = {
        f"{at}.{kind}": each
        for at, layer in enumerate(layers)
        for kind, each in (("key", layer.keys), ("value", layer.values))
    }

    def call(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> Sequence[Any]:
        cache = DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2])):
            cache.update(*pair, layer)
        logits = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
        return [logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))]

    inputs = {"input_ids": ids[:, 4:7].clone(), "attention_mask": torch.ones(2, 7, dtype=torch.int64)}
    inputs |= {"position_ids": torch.arange(4, 7).repeat(2, 1)}
    dims = dict.fromkeys(inputs, TOKENS) | {"attention_mask": {0: "batch", 1: "total"}}
    inputs |= {f"past_key_values.{key}": each.contiguous() for key, each in past.items()}
    dims |= {f"past_key_values.{key}": {0: "batch", 2: "past"} for key in past}
    _export(path, model, call, inputs, ["logits", *(f"present.{key}" for key in past)], dims, dynamo=True)


def _detector(path: Path) -> None:
    def call(model: Any, pixels: Any) -> Sequence[Any]:
        found = model(pixels)
        return [found.logits, found.pred_boxes]

    model = _pretrained("AutoModelForObjectDetection", "facebook/detr-resnet-50", attn_implementation="eager")
    _export(path, model, call, {"pixel_values": _normal(1, 3, 256, 320)}, ["logits", "boxes"], {}, dynamo=False)


def _speech(path: Path) -> None:
    model, inputs = _pretrained("AutoModelForCTC", "facebook/wav2vec2-base-960h"), {"audio": _normal(1, 16000)}
    _export(path, model, _first, inputs, ["logits"], {"audio": {0: "batch", 1: "samples"}}, dynamo=False)


def _reranker(path: Path) -> None:
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model, inputs = _pretrained("AutoModelForSequenceClassification", name), _tokens(name)
    _export(path, model, _first, inputs, ["score"], dict.fromkeys(inputs, TOKENS), dynamo=True)


MODELS: dict[str, Callable[[Path], None]] = {
    "t5-encoder": _t5_encoder,
    "piper": partial(_download, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "minilm": partial(_download, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-quantized": partial(_download, "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "whisper-encoder": _whisper_encoder,
    "dinov2-small": partial(_images, "facebook/dinov2-small", dynamo=False, attn_implementation="eager"),
    "t5-decoder": _t5_decoder,
    "whisper-decoder": _whisper_decoder,
    "resnet-50": partial(_images, "microsoft/resnet-50", dynamo=True),
    "smollm2": partial(_decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "ms-marco": _reranker,
    "wav2vec2": _speech,
    "detr": _detector,
    "kokoro": partial(_download, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


def fetched(folder: Path, name: str) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        MODELS[name](path)
    return path


if __name__ == "__main__":
    for each in sys.argv[2:] or MODELS:
        print(fetched(Path(sys.argv[1]), each), flush=True)
