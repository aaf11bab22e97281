"""Finding and reading a corpus's files."""

import gzip
import re
import zlib
from pathlib import Path

from edgewise.core.errors import InputError

SPLITS = {"train": "train(ing)?", "dev": "dev(elopment)?|valid(ation)?", "test": "test|evaluation"}


def read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check the name, and that the file is whole."
        ) from error


def find_splits(folder: Path, needed: tuple[str, ...]) -> dict[str, Path]:
    """Each split's file is the one with that word in its name."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give one with a file for each of {', '.join(needed)}.")
    files = sorted(own for own in folder.iterdir() if own.is_file() and own.name[0] != ".")
    found: dict[str, Path] = {}
    for split, words in SPLITS.items():
        named = [own for own in files if re.search(rf"(?<![a-z])({words})(?![a-z])", own.name.lower())]
        if len(named) > 1 or (not named and split in needed):
            raise InputError(
                f"{folder} needs one file with '{split}' in its name, and has "
                f"{', '.join(own.name for own in named) or 'none'}. Rename or move the files."
            )
        if named and named[0] in found.values():
            raise InputError(f"{named[0]} is named for two splits. Give each its own file.")
        if named:
            found[split] = named[0]
    return found
