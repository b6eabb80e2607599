"""The public models that are measured. The integration tests use them too."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np


def _download(repository: str, name: str) -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, name)


def minilm() -> str:
    return _download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def minilm_folder(target: Path) -> str:
    """MiniLM with its tokenizer, laid out as fastembed and optimum expect."""
    target.mkdir(parents=True, exist_ok=True)
    shutil.copy(minilm(), target / "model.onnx")
    for name in ("config", "tokenizer", "tokenizer_config", "special_tokens_map"):
        shutil.copy(_download("Xenova/all-MiniLM-L6-v2", f"{name}.json"), target)
    return str(target)


def files_for(program: str, scratch: Path) -> list[str]:
    """The arguments of a program in `benchmarks.programs`."""
    if program in ("embedding", "transformer"):
        return [minilm_folder(scratch / "minilm")]
    return [piper()] if program == "speech" else []


def piper() -> str:
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    _download("rhasspy/piper-voices", f"{name}.json")
    return _download("rhasspy/piper-voices", name)


def decoder(scratch: Path) -> str:
    """distilgpt2, as a model with a KV cache."""
    from benchmarks.gpt2 import save_decoder

    path = scratch / "decoder.onnx"
    if not path.exists():
        save_decoder(_download("distilbert/distilgpt2", "model.safetensors"), path)
    return str(path)


def decoder_files(scratch: Path) -> list[str]:
    return [decoder(scratch), _download("distilbert/distilgpt2", "tokenizer.json")]


def sigmoid() -> str:
    return str(Path(find_spec("onnxruntime").origin).parent / "datasets/sigmoid.onnx")


def sigmoid_feed() -> dict[str, np.ndarray]:
    return {"x": np.linspace(-1, 1, 60, dtype=np.float32).reshape(3, 4, 5)}


def tokens(batch: int = 1, length: int = 32) -> dict[str, np.ndarray]:
    ids = 1000 + np.arange(batch * length, dtype=np.int64).reshape(batch, length) * 37 % 20_000
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
