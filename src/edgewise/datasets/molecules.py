"""Where the public tables of molecules are.

MoleculeNet: Wu et al. 2018. ZINC, as filtered for MOSES: Sterling and Irwin 2015; Polykovskiy et al. 2020.
The attribution sets: McCloskey et al. 2019; Sanchez-Lengeling et al. 2020.
"""

import gzip
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edgewise.datasets.files import fetch

_MOLECULENET = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/"
_ATTRIBUTION = "https://github.com/google-research/graph-attribution/raw/main/data/"


@dataclass(frozen=True)
class PublicFile:
    name: str
    url: str
    sha256: str | None
    repacked: tuple[str, str] | None = None

    def path(self) -> Path:
        return fetch(self.name, self.url, self.sha256, self.repacked)


@dataclass(frozen=True)
class Assay:
    file: PublicFile
    smiles: str
    label: str


@dataclass(frozen=True)
class Rule:
    """A molecule is positive if it holds every one of the SMARTS patterns."""

    file: PublicFile
    patterns: tuple[str, ...]


def _moleculenet(name: str, sha256: str, gzipped_sha256: str | None = None) -> PublicFile:
    gzipped = (f"moleculenet/{name}.gz", gzipped_sha256) if gzipped_sha256 else None
    return PublicFile(f"moleculenet/{name}", _MOLECULENET + name, sha256, gzipped)


def _attribution(name: str, repacked: str, sha256: str) -> PublicFile:
    url = f"{_ATTRIBUTION}{name}/{name}_smiles.csv"
    return PublicFile(f"rationales/{name}_smiles.csv", url, None, (f"rationales/{repacked}.csv.gz", sha256))


ASSAYS = {
    "BACE": Assay(
        _moleculenet(
            "bace.csv",
            "f3fb9ce90bada3e2bd6148b0df13f8f8145a357bf87df0dd5b391ede974fc737",
            "cd836247a1309c139704668dfdbc3bd1cd47b531fa4ed1a1e179e5c3d8c34b3b",
        ),
        "mol",
        "Class",
    ),
    "BBBP": Assay(
        _moleculenet("BBBP.csv", "d07a38487aeac5cee5508413e468043ef3097451d2a112701c2d60be9ec6b662"),
        "smiles",
        "p_np",
    ),
    "SIDER": Assay(
        _moleculenet("sider.csv.gz", "4cc7ccb20dded475853c583596e227116c222c6ca7dbb40159bdbe9ee3f099b9"),
        "smiles",
        "Hepatobiliary disorders",
    ),
    "HIV": Assay(
        _moleculenet(
            "HIV.csv",
            "9ffa7fe57dc86c342627ee1d5255e937e2ab812393c73c4d16c697022f6e1d22",
            "cb3a18c889cb441926bf27aac62b1820d6e34513e1e0980d9b81e8e2b3e16e39",
        ),
        "smiles",
        "HIV_active",
    ),
}
RULES = {
    "Benzene": Rule(
        _attribution(
            "benzene", "benzene", "daf1f46daa89017a312cfe2a77e7d54d8b9853a4ce04744461516aa887b09b3b"
        ),
        ("c1ccccc1",),
    ),
    "Fluoride": Rule(
        _attribution(
            "logic7",
            "logic7_fluoride_carbonyl",
            "99d056985e09d11643bde994d80536088d7ee434ffe7546b0cc949a50cc043db",
        ),
        ("[FX1]", "[CX3]=O"),
    ),
    "Alkane": Rule(
        _attribution(
            "logic8",
            "logic8_alkane_carbonyl",
            "e212eb63f82276c4033ef3c794e276827f05100945e219fd6ce41aa029867191",
        ),
        ("[R0;D2,D1][R0;D2][R0;D2,D1]", "[CX3]=O"),
    ),
}
ZINC = PublicFile(
    "zinc/dataset_v1.csv",
    "https://media.githubusercontent.com/media/molecularsets/moses/master/data/dataset_v1.csv",
    None,
    ("zinc/moses_train.csv.gz", "786f0313aa6b9ba5514df685f885742a70ea8d86f1a4fa48115f7f80a634265c"),
)


def stream_zinc() -> Iterator[str]:
    """SMILES from the training part of MOSES. The public file has the other parts too, in a second column."""
    path = ZINC.path()
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        rows = (line.strip().partition(",") for line in lines)
        yield from (text for text, _, part in rows if part in ("", "train") and text != "SMILES")


def sample_zinc(count: int, seed: int) -> list[str]:
    """In random order, and all of them if there are fewer. Only the sample is ever in memory."""
    total = sum(1 for _ in stream_zinc())
    chosen = dict.fromkeys(random.Random(seed).sample(range(total), min(count, total)), "")
    chosen |= {row: text for row, text in enumerate(stream_zinc()) if row in chosen}
    return list(chosen.values())
