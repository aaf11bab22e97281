"""Where the public corpora are.

Universal Propositions: Akbik et al. 2015, on the trees of Silveira et al. 2014.
2WikiMultihopQA: Ho et al. 2020.
"""

from pathlib import Path

from edgewise.datasets.files import fetch, repacked_file

_PROPOSITIONS = "https://github.com/UniversalPropositions/UP-1.0/raw/master/UP_English-EWT/"
PROPOSITIONS = {
    "train": "6df4ba412546adefdae30876a3e50b0a8cf26d8d7e70a7651e18a19a30ed0271",
    "dev": "72b4dbc86c02ace729feed19fbaf71d85899f75ee1c4f97c62b7f84248518f8b",
    "test": "e07ba5833f6c37ce7bc11059a1016d22160b20f32137f011e8e2fda8a69943de",
}
TWO_WIKI = {
    "train": "73a5599b5b7586ecd8a7fd6b98a27b0cf7c2abc30d19d3e90aa665c1f4eaafe1",
    "dev": "8cae66e07b29090e80386d89ce80b0dddf70c6457d6951433fafcb2ed327ff35",
}


def proposition_files() -> dict[str, Path]:
    """The checksums are those of the data folder's gzipped copies."""

    def path(split: str, sha256: str) -> Path:
        name = f"en_ewt-up-{split}.conllu"
        return fetch(f"nlp/up_ewt/{name}", _PROPOSITIONS + name, None, (f"nlp/up_ewt/{name}.gz", sha256))

    return {split: path(split, sha256) for split, sha256 in PROPOSITIONS.items()}


def two_wiki_files() -> dict[str, Path] | None:
    """A sample, which only the data folder can hold."""
    paths = {split: repacked_file(f"nlp/2wiki/{split}.json.gz", own) for split, own in TWO_WIKI.items()}
    found = {split: path for split, path in paths.items() if path}
    return found if len(found) == len(paths) else None
