"""Finding a public data set's file: in the folder that EDGEWISE_DATA names, or else by download."""

import os
from pathlib import Path

import pooch

from edgewise.core.errors import StorageError


def fetch(name: str, url: str, sha256: str) -> Path:
    """`name` is the file's path inside the data folder."""
    if folder := os.environ.get("EDGEWISE_DATA"):
        path = Path(folder) / name
        if not path.is_file():
            raise StorageError(f"There is no {path}. Download {url} to that place, or unset EDGEWISE_DATA.")
        if pooch.file_hash(str(path)) != sha256:
            raise StorageError(f"{path} has the wrong checksum. Download it again from {url}.")
        return path
    try:
        return Path(pooch.retrieve(url, sha256, Path(name).name, pooch.os_cache("edgewise")))
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Could not download {url}. Save it as FOLDER/{name}, and set EDGEWISE_DATA to FOLDER."
        ) from error
