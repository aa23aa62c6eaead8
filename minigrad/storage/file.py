"""A safetensors file: arrays by name, and metadata, which is text by name."""

import os
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as as_bytes

from minigrad.files import replacing

FORMAT_VERSION = "1"
_READABLE = {"F64", "F32", "F16", "I64", "I32", "I16", "I8", "U64", "U32", "U16", "U8", "BOOL"}


def write(path: str | os.PathLike[str], tensors: dict[str, Any], metadata: dict[str, str]) -> None:
    # Not by save_file, which puts a private file of its own in the draft's place.
    content = as_bytes(tensors, {"minigrad.version": FORMAT_VERSION} | metadata)
    with replacing(path) as draft:
        draft.write_bytes(content)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, str]]:
    path = os.path.expanduser(path)
    with open(path, "rb"):  # for Python's errors about missing files and folders
        pass
    try:
        with safe_open(path, framework="np") as file:
            metadata = file.metadata() or {}
            version = metadata.get("minigrad.version", FORMAT_VERSION)
            if version != FORMAT_VERSION:
                raise ValueError(
                    f"its format version is {version}, but this minigrad reads {FORMAT_VERSION}"
                )
            names = file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _READABLE:
                    raise ValueError(f"{name} is stored as {dtype}: save it as float32")
            return {name: file.get_tensor(name) for name in names}, metadata
    except SafetensorError as error:
        raise ValueError(
            f"it is truncated, damaged or not a safetensors file ({error}). Pickles, such as "
            "those of torch.save, are never opened."
        ) from None
