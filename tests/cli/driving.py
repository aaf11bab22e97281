"""Small tables, and running the command in this process."""

import base64
import csv
import gzip
import io
import json
import logging
import re
import signal
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

from edgewise.chem import forest
from edgewise.cli import main
from edgewise.explainers import learned

RINGS = [f"C1{'C' * size}{atom}1" for size in (2, 3, 4, 5) for atom in "CO"] + ["c1ccccc1", "c1ccncc1"]
# The planted answers: a nitro group is active, and each side chain has its own value and kind.
SIDES = {
    "[O-][N+](=O)": ("yes", 1008.0, "nitro"),
    "OC": ("no", 1002.0, "polar"),
    "CC": ("no", 1005.0, "alkyl"),
}
SERIES = [
    {"id": f"M{i}-{j}", "smiles": side + ring, "active": active, "value": value + i / 100, "kind": kind}
    for i, ring in enumerate(RINGS)
    for j, (side, (active, value, kind)) in enumerate(SIDES.items())
]
ODD = {
    "salt": "CC(=O)[O-].[Na+]",
    "ions": "[Na+].[Cl-]",
    "atom": "C",
    "dative": "N->[Pt](<-N)(Cl)Cl",
    "hydrogens": "[H]OC([H])([H])CC",
    "isotopes": "[2H]O[13CH2]C",
    "stereo": "C[C@H](N)/C=C/F",
    "long": "OCCOCCOCC(c1ccccc1)CCNC(=O)CCCCCCCl",
}
BAD = {"ring": "C1CC", "valence": "C(C)(C)(C)(C)C", "blank": ""}
MIXED = [
    {"id": "ring", "smiles": BAD["ring"], "active": "total", "value": "mean", "kind": "all"},
    *SERIES[:15],
    *(
        {"id": name, "smiles": text, "active": "no", "value": 1004, "kind": "polar"}
        for name, text in ODD.items()
    ),
    {"id": "valence", "smiles": BAD["valence"], "active": "yes", "value": 1001, "kind": "nitro"},
    {"id": "007", "smiles": "NCc1ccsc1", "active": "", "value": "NA", "kind": ""},
    *SERIES[15:],
    {"id": "blank", "smiles": "", "active": "no", "value": 1001, "kind": "alkyl"},
]
MARKUP = "\"'></script><b id=mine>{{ 1 + 1 }} &amp; é</b>"
# Several tasks with gaps, and a split of the user's own. The last ring is held out, and is never "rare".
ASSAYS = [
    {
        "id": f"{MARKUP} {row['id']}",
        "smiles": row["smiles"],
        "Set": "Train" if n < 21 else "valid" if n < 24 else "TEST",
        "assay active": "" if n % 7 == 1 else row["active"],
        "assay value": ">1008" if n in (0, 24) else row["value"],
        f"assay {MARKUP}": MARKUP if row["kind"] == "nitro" else row["kind"],
        "assay rare": int(n < 3),
        "assay dead": 0,
    }
    for n, row in enumerate(SERIES)
]
ASSAYS += [
    ASSAYS[2] | {"smiles": ASSAYS[2]["smiles"] + ".Cl", "assay active": "yes"},
    ASSAYS[2] | {"smiles": "N#CC1CC1", "Set": "", "assay value": "failed"},
    ASSAYS[2] | {"smiles": MARKUP},
]


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@dataclass
class Run:
    table: Path
    folder: Path
    outcome: Outcome

    @property
    def rows(self):
        return read_rows(self.folder / "explanations.parquet")


def attempt(*arguments):
    """Call `main` with brief explainer training, and put back what it sets for the whole process."""
    out, err, log = io.StringIO(), io.StringIO(), logging.getLogger("edgewise")
    handler, level = signal.getsignal(signal.SIGTERM), log.level
    with (
        patch.object(sys, "argv", ["edgewise", *map(str, arguments)]),
        patch.object(log, "handlers", []),
        patch.object(learned, "MOST_EPOCHS", 2),
        patch.object(forest, "TREES", 20),
        warnings.catch_warnings(),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    signal.signal(signal.SIGTERM, handler)
    log.setLevel(level)
    return Outcome(ending.value.code or 0, out.getvalue(), err.getvalue())


def succeed(*arguments):
    outcome = attempt(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome


def refusal(*arguments):
    """The message of a command that must exit 2 with one error and no result."""
    outcome = attempt(*arguments)
    errors = [line for line in outcome.err.splitlines() if line.startswith("Error: ")]
    assert (outcome.status, outcome.out) == (2, "")
    assert errors == outcome.err.splitlines()[-1:]
    return errors[0]


def train(folder, rows, *flags, epochs=2):
    table = write_table(folder / "molecules.csv", rows)
    return Run(
        table, folder / "run", succeed("run", table, "--out", folder / "run", "--epochs", epochs, *flags)
    )


def write_table(path, rows, columns=None):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    return pq.read_table(path).to_pylist()


def page_data(folder):
    packed = re.search(r'id="data"[^>]*>([^<]*)', (folder / "report.html").read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def snapshot(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
