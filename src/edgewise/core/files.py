"""Writing files so that a failure leaves what was there before."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgewise.core.errors import StorageError


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    _refuse_special(path)
    if path.is_symlink():
        path = path.resolve()
    with atomic_folder(path.parent) as scratch:
        yield scratch / path.name


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files all move into `folder` if the block succeeds.

    Other files in `folder` are left alone.
    """
    created = [place for place in (folder, *folder.parents) if not place.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".edgewise-", dir=folder))
    except OSError as error:
        raise StorageError(f"Cannot write in {folder}: {error.strerror}. Choose another place.") from error
    try:
        yield scratch
        _publish(scratch, folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        for place in created:
            with suppress(OSError):  # it is not empty
                place.rmdir()


def refuse_overwriting(outputs: Iterable[Path], kept: Iterable[Path]) -> None:
    for path in {path.resolve() for path in outputs} & {path.resolve() for path in kept}:
        raise StorageError(f"The output would overwrite {path}, which is needed. Choose another --out.")


def check_suffix(path: Path, suffix: str) -> None:
    """A name of another kind is most likely a slip, which could overwrite the user's data."""
    if path.suffix.lower() != suffix:
        raise StorageError(
            f"{path} does not end in {suffix}, which is what is written. Choose another --out."
        )


def _publish(scratch: Path, folder: Path) -> None:
    names = [file.name for file in scratch.iterdir()]
    earlier = Path(tempfile.mkdtemp(dir=scratch))
    for name in names:
        _refuse_special(folder / name)
        with (scratch / name).open("rb+") as file:
            os.fsync(file.fileno())
        # One rename is atomic. Several are not, so they need something to go back to.
        if len(names) > 1 and (folder / name).exists():
            shutil.copy2(folder / name, earlier / name)
    try:
        for name in names:
            (scratch / name).replace(folder / name)
    except BaseException:
        for name in names:
            if (earlier / name).exists():
                (earlier / name).replace(folder / name)
            elif len(names) > 1:
                (folder / name).unlink(missing_ok=True)
        raise


def _refuse_special(path: Path) -> None:
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise StorageError(f"Cannot write {path}: it is {kind}. Choose another name.")
