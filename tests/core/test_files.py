import os
from pathlib import Path

import pytest

from edgewise.core.errors import StorageError
from edgewise.core.files import atomic_file, atomic_folder, refuse_overwriting


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, **texts):
    for name, text in texts.items():
        (folder / name).write_text(text)


def test_a_file_changes_only_when_the_block_ends(tmp_path):
    write(tmp_path, a="old")
    with atomic_file(tmp_path / "a") as scratch:
        scratch.write_text("new")
        assert (tmp_path / "a").read_text() == "old"
    assert contents(tmp_path) == {"a": "new"}


def test_a_file_gets_the_usual_permissions(tmp_path):
    write(tmp_path, plain="")
    with atomic_file(tmp_path / "a") as scratch:
        scratch.write_text("")
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_link_is_written_through(tmp_path):
    write(tmp_path, real="old")
    (tmp_path / "link").symlink_to("real")
    with atomic_file(tmp_path / "link") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert contents(tmp_path) == {"real": "new", "link": "new"}


def test_a_folder_keeps_its_other_files(tmp_path):
    write(tmp_path, a="old", notes="mine")
    with atomic_folder(tmp_path) as scratch:
        write(scratch, a="new", b="new")
    assert contents(tmp_path) == {"a": "new", "b": "new", "notes": "mine"}


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt, SystemExit])
def test_a_failure_leaves_what_was_there(tmp_path, failure):
    write(tmp_path, a="old")
    for folder in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises(failure), atomic_folder(folder) as scratch:
            write(scratch, a="new", b="new")
            raise failure
        assert contents(tmp_path) == {"a": "old"}


@pytest.mark.parametrize("failing", range(4))
def test_an_interruption_between_renames_is_undone(tmp_path, monkeypatch, failing):
    write(tmp_path, a="old", c="old")
    replace, calls = Path.replace, iter(range(100))

    def interrupted(source, target):
        replace(source, target)
        if next(calls) == failing:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path) as scratch:
        write(scratch, a="new", b="new", c="new", d="new")
    assert contents(tmp_path) == {"a": "old", "c": "old"}


@pytest.mark.parametrize(("make", "kind"), [(os.mkdir, "a folder"), (os.mkfifo, "a pipe")])
def test_only_plain_files_are_replaced(tmp_path, make, kind):
    write(tmp_path, a="old")
    make(tmp_path / "b")
    with pytest.raises(StorageError, match=kind), atomic_file(tmp_path / "b"):
        pass
    with pytest.raises(StorageError, match=kind), atomic_folder(tmp_path) as scratch:
        write(scratch, a="new", b="new")
    assert (tmp_path / "a").read_text() == "old"
    assert not (tmp_path / "b").is_file()


def test_a_file_cannot_be_the_folder(tmp_path):
    write(tmp_path, a="old")
    for folder in (tmp_path / "a", tmp_path / "a" / "inside"):
        with pytest.raises(StorageError, match="Cannot write in"), atomic_folder(folder):
            pass
    assert contents(tmp_path) == {"a": "old"}


def test_overwriting_is_seen_through_other_spellings(tmp_path):
    (tmp_path / "link").symlink_to("a")
    refuse_overwriting([tmp_path / "b"], [tmp_path / "a"])
    for spelling in ("a", "link", "inside/../a"):
        with pytest.raises(StorageError, match="would overwrite"):
            refuse_overwriting([tmp_path / spelling], [tmp_path / "a"])
