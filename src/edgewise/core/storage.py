"""Saved things: one safetensors file, whose header holds JSON with a format version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from edgewise.core.errors import StorageError
from edgewise.core.files import atomic_file

FORMAT_VERSION = 1
RUN_FORMAT = 2  # of a run's predictor and metrics


def write(path: Path, kind: str, facts: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    tensors = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    header = json.dumps({"format": _version(kind), "kind": kind, "facts": facts})
    with atomic_file(path) as scratch:
        scratch.write_bytes(save(tensors, {"edgewise": header, "sha256": _checksum(header, tensors)}))


def read(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not path.is_file():
        raise StorageError(f"There is no {kind} file at {path}. Check the path.")
    damaged = StorageError(f"{path} is damaged, or edgewise did not write it. Copy or make the {kind} again.")
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        header = json.loads(metadata["edgewise"])
        version = int(header["format"])
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise damaged from error
    if version > _version(header.get("kind")):
        raise StorageError(f"{path} has format {version}, from a later edgewise. Upgrade to open it.")
    if metadata.get("sha256") != _checksum(metadata["edgewise"], tensors):
        raise damaged
    if header["kind"] != kind:
        raise StorageError(f"{path} is a saved {header['kind']}, not a saved {kind}. Check the path.")
    return header["facts"], tensors


def _version(kind: str) -> int:
    return RUN_FORMAT if kind == "predictor" else FORMAT_VERSION


def _checksum(header: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
