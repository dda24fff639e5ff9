"""Downloads or exports five public models. It needs `pip install transformers onnxscript`, and 1 GB of disk.

python benchmarks/public_models.py FOLDER
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _download(file: str) -> Callable[[Path], object]:
    def fetch(path: Path) -> object:
        from huggingface_hub import hf_hub_download

        return shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)

    return fetch


def _export(module: Any, inputs: tuple[Any, ...], path: Path, **options: Any) -> None:
    import torch

    torch.onnx.export(module.eval(), inputs, path, external_data=False, verbose=False, **options)


def _images(name: str) -> Callable[[Path], None]:
    def export(path: Path) -> None:
        import torch
        from transformers import AutoModel

        _export(
            AutoModel.from_pretrained(name, use_kernels=False),
            (torch.ones(1, 3, 224, 224),),
            path,
            input_names=["pixel_values"],
        )

    return export


def _decoder(path: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    model = AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager", use_kernels=False
    )
    names = [f"{layer}.{kind}" for layer in range(model.config.n_layer) for kind in ("key", "value")]

    class WithCache(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> tuple[Any, ...]:
            cache = DynamicCache()
            for layer, pair in enumerate(zip(past[::2], past[1::2])):
                cache.update(*pair, layer)
            logits = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache).logits
            return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))

    ids, past = torch.ones(2, 3, dtype=torch.int64), [torch.ones(2, 12, 4, 64) for _ in names]
    tokens = {0: "batch", 1: "sequence"}
    _export(
        WithCache(),
        (ids, torch.ones(2, 7, dtype=torch.int64), ids.clone(), past),
        path,
        input_names=["input_ids", "attention_mask", "position_ids", *(f"past_key_values.{name}" for name in names)],
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_shapes=(tokens, {0: "batch", 1: "total"}, tokens, [{0: "batch", 2: "past"}] * len(names)),
    )


MODELS: dict[str, Callable[[Path], object]] = {
    "minilm": _download("model.onnx"),
    "minilm-quantized": _download("model_quantized.onnx"),
    "dinov2-small": _images("facebook/dinov2-small"),
    "resnet-50": _images("microsoft/resnet-50"),
    "distilgpt2": _decoder,
}


def fetched(folder: Path, name: str) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        MODELS[name](path)
    return path


if __name__ == "__main__":
    for each in MODELS:
        print(fetched(Path(sys.argv[1]), each), flush=True)
