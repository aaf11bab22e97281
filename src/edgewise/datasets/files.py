"""Finding a public data set's file: in the folder that EDGEWISE_DATA names, or else by download."""

import os
from pathlib import Path

import pooch

from edgewise.core.errors import StorageError


def data_folder() -> Path | None:
    return Path(folder) if (folder := os.environ.get("EDGEWISE_DATA")) else None


def cache_folder() -> Path:
    return Path(pooch.os_cache("edgewise"))


def fetch(name: str, url: str, sha256: str | None, repacked: tuple[str, str] | None = None) -> Path:
    """`name` is the public file's path inside the data folder, and `sha256` its checksum, if one is known.

    `repacked` is the path and checksum of another form, which the folder may hold in its place.
    """
    if folder := data_folder():
        if repacked and (folder / repacked[0]).is_file():
            name, sha256 = repacked
        path = folder / name
        if not path.is_file():
            raise StorageError(f"There is no {path}. Download {url} to that place, or unset EDGEWISE_DATA.")
        return _checked(path, sha256, f"Delete it, and download {url} again.")
    try:
        return Path(pooch.retrieve(url, sha256, Path(name).name, cache_folder()))
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Could not download {url}. Save it as FOLDER/{name}, and set EDGEWISE_DATA to FOLDER."
        ) from error


def repacked_file(name: str, sha256: str) -> Path | None:
    """A file that only the data folder can hold, since the public form is another."""
    folder = data_folder()
    if folder is None or not (folder / name).is_file():
        return None
    return _checked(folder / name, sha256, "Replace it, or delete it to use the public form.")


def _checked(path: Path, sha256: str | None, cure: str) -> Path:
    if sha256 and pooch.file_hash(str(path)) != sha256:
        raise StorageError(f"{path} has the wrong checksum. {cure}")
    return path
