"""Computes sentence embeddings with a local ONNX model, which is downloaded once in a subprocess."""

import hashlib
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.config import create_private_directory, get_data_directory

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

WEIGHT_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
MAX_TOKENS = 128
RETRY_SECONDS = 86400
_THREADS_VARIABLE = "OPENBLAS_NUM_THREADS"


class Embedder:
    def __init__(self, directory: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        # Idle OpenBLAS threads busy-wait. Set only during the import, because agents inherit the environment.
        was_unset = _THREADS_VARIABLE not in os.environ
        os.environ.setdefault(_THREADS_VARIABLE, "1")
        import onnxruntime

        if was_unset:
            os.environ.pop(_THREADS_VARIABLE, None)
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(_find_weights(directory), options, ["CPUExecutionProvider"])
        self._inputs = {model_input.name for model_input in self._session.get_inputs()}
        tokenizer = Tokenizer.from_file(directory / "tokenizer.json")
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self.supports_chinese = self._tokenizer.get_vocab_size() > 50_000 or bool(self._tokenizer.token_to_id("缓"))

    def embed(self, text: str) -> NDArray[np.float32]:
        """Returns a unit vector. Not batched: a quantized model's output depends on the other texts in its batch."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[: MAX_TOKENS * 12]).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        mean: NDArray[np.float32] = tokens.mean(axis=0)
        return mean / np.float32(np.linalg.norm(mean))


load_embedder = cache(Embedder)  # All workspaces of the process share one embedder per directory.


def find_model_directory(model: str) -> Path | None:
    """Returns the local directory of `model` (a path or a hub id), without importing `huggingface_hub`."""
    directory = Path(model).expanduser()
    if not directory.is_absolute():
        pointer = _get_pointer_file(model)
        if not pointer.exists():
            return None
        directory = Path(pointer.read_text(encoding="utf-8"))
    return directory if _find_weights(directory) and (directory / "tokenizer.json").is_file() else None


def download_model(model: str) -> str:
    """Returns an error message, or "" on success. Uses a subprocess, to keep `huggingface_hub` out of this one."""
    if Path(model).expanduser().is_absolute():
        return f"{model} must hold tokenizer.json and one of {', '.join(WEIGHT_FILES)}."
    command = [sys.executable, "-P", "-m", __name__, model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr  # `communicate` would close stdin, which makes the subprocess exit.
        last_error_line = process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
    if find_model_directory(model):
        return ""
    _get_pointer_file(model).with_suffix(".failed").touch()
    return f"{model} could not be fetched: {last_error_line}"


def has_failed_recently(model: str) -> bool:
    marker = _get_pointer_file(model).with_suffix(".failed")
    return marker.exists() and time.time() - marker.stat().st_mtime < RETRY_SECONDS


def _find_weights(directory: Path) -> str | None:
    return next((str(directory / name) for name in WEIGHT_FILES if (directory / name).is_file()), None)


def _get_pointer_file(model: str) -> Path:
    return create_private_directory(get_data_directory() / "models") / hashlib.sha256(model.encode()).hexdigest()[:16]


def _download_files(model: str) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    def download_file(name: str) -> str:
        cached = try_to_load_from_cache(model, name)
        return cached if isinstance(cached, str) else hf_hub_download(model, name)

    directory = Path(download_file("tokenizer.json")).parent
    for name in WEIGHT_FILES:
        try:
            download_file(name)
        except EntryNotFoundError:
            continue
        _get_pointer_file(model).write_text(str(directory), encoding="utf-8")
        return
    sys.exit(f"{model} has none of {', '.join(WEIGHT_FILES)}.")


if __name__ == "__main__":
    import threading

    def exit_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    _download_files(sys.argv[1])
