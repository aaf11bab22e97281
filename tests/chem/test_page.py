import base64
import re
from html.parser import HTMLParser

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from edgewise.chem import page
from edgewise.chem.pictures import draw_molecule
from edgewise.chem.results import METRICS, REPORT, ROWS, Results, file_sha256, write_metrics

MARKUP = '"\'><b id="mine">{{ 1 + 1 }} &amp; é</b>'
RED = "#ED543F"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.text = source, [], ""
        self.feed(source)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += f" {data} "

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def make_page(folder, word="x", good=True, split="scaffold", tested=3, task="binary"):
    """A page from planted results, with `word` wherever the user's text goes."""
    fine = {"error": "", "scores": [0.1, 0.9], "top_bonds": [1], "label": word, "split": "test"}
    fine |= {"prediction": 0.0, "prediction_without_top": 0.25}
    rows = [{"row": i, "smiles": "CCO", word: f"{word} {i}", **fine} for i in range(tested)]
    for i, row in enumerate(rows):
        row["prediction"] = i / tested
        if task == "regression":
            row["label"] = 1234.5
        if task == "multiclass":
            row |= {"prediction": word, "probabilities": [0.3, 0.7]}
            row |= {"prediction_without_top": "other", "probabilities_without_top": [0.9, 0.1]}
    rows.append({**rows[0], word: "trained on", "split": "train"})
    rows.append({"row": 77, "smiles": word, word: word, "error": f"Because {word}"})
    pq.write_table(pa.Table.from_pylist(rows), folder / ROWS)
    facts = dict.fromkeys(["table", "smiles_column", "label_column"], word)
    facts |= {"task": task, "classes": [] if task == "regression" else ["other", word], "split": split}
    facts |= {"pretrained": False, "seed": 0, "rows_sha256": file_sha256(folder / ROWS)}
    predictor = {"metric": "ROC-AUC", "count": 20, "value": 0.731, "interval": [0.6, 0.8], "chance": 0.5}
    explainer = {"method": "EGIB", "protocol": "held-out", "unit": "probability", "count": 20}
    explainer |= {"ratios": [0.1], "sparsity": [0.9], "advantage": 0.1, "advantage_interval": [0, 0.2]}
    explainer |= {
        "fidelity_plus": [0.4],
        "random_plus": [0.3],
        "fidelity_minus": [0.1],
        "random_minus": [0.2],
    }
    counts = {"total": 1500, "train": 1400, "validation": 50, "test": tested, "unlabelled": 6, "refused": 1}
    metrics = {
        "run": facts,
        "rows": counts,
        "predictor": predictor | {"beats_chance": good},
        "explainer": explainer | {"beats_random": good},
    }
    write_metrics(folder / METRICS, metrics)
    page.write_report(Results(folder), folder / REPORT)
    return Page((folder / REPORT).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return make_page(tmp_path_factory.mktemp("page"))


def test_the_page_gives_the_figures(plain):
    for phrase in (
        "Of 1,500 rows, 1,400 were trained on",
        "The prediction is the probability of “x”",
        "The predictor is better than chance. ROC-AUC 0.731",
        "The explainer is better than chance.",
        "Sparsity Fidelity+ Random Fidelity− Random 10% 0.900 0.400 0.300 0.100 0.200",
        "x 2 Measured x Predicted 0.67 Without red bonds 0.25",
        "77 x x Because x",
    ):
        assert phrase in plain.text
    assert "no better" not in plain.text and "split is random" not in plain.text


def test_the_page_says_plainly_what_is_wrong(tmp_path):
    bad = make_page(tmp_path, good=False, split="random")
    assert "The predictor is no better than chance." in bad.text
    assert "The explainer is no better than chance." in bad.text
    assert "the split is random" in bad.text and "share no" not in bad.text
    assert {"class": "verdict good"} not in bad.all("div")


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_the_users_text_stays_text(tmp_path, plain, task):
    marked = make_page(tmp_path, MARKUP, task=task)
    assert [(tag, list(names)) for tag, names in marked.tags] == [(t, list(n)) for t, n in plain.tags]
    assert f"{MARKUP} in {MARKUP}" in marked.text and f"Because {MARKUP}" in marked.text
    assert marked.all("figcaption")[0]["title"].startswith(MARKUP)


@pytest.mark.parametrize(
    ("task", "card"),
    [
        ("multiclass", "Measured x Predicted x: 0.70 Without red bonds x: 0.10"),
        ("regression", "Measured 1234 Predicted 0.6667 Without red bonds 0.25"),
    ],
)
def test_cards_of_other_tasks(tmp_path, task, card):
    assert card in make_page(tmp_path, task=task).text


def test_the_page_needs_no_network(plain):
    assert not {tag for tag, _ in plain.tags} & {"script", "link", "iframe", "object", "a"}
    assert not re.search(r"https?:|url\(|@import", plain.source)
    assert len(plain.all("img")) == 1 + 3
    for image in plain.all("img"):
        picture = base64.b64decode(image["src"].removeprefix("data:image/svg+xml;base64,")).decode()
        assert "<svg" in picture
        assert not re.search(r"""(href=["']|url\()[^#]""", picture)


def test_cards_are_held_out_molecules_from_the_highest_to_the_lowest(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_MOLECULES", 4)
    titles = [caption["title"] for caption in make_page(tmp_path, tested=10).all("figcaption")]
    assert titles == ["x 9", "x 6", "x 3", "x 0"]


@pytest.mark.parametrize("smiles", ["CCCO", "[H]C([H])=CC[C@H]1CC1.[Na+]", "N->[Pt](<-N)(Cl)Cl"])
@pytest.mark.parametrize("top", [0, 2])
def test_only_the_top_bond_is_red(smiles, top):
    bonds = {"C": 3, "[": 6, "N": 4}[smiles[0]]
    picture = draw_molecule(smiles, [float(bond == top) for bond in range(bonds)], [top])
    assert set(re.findall(rf"class='bond-(\d+)[^>]*{RED}", picture)) == {str(top)}


def test_a_molecule_without_bonds_is_drawn():
    picture = draw_molecule("[Na+].[Cl-]", [], [])
    assert "atom-1" in picture and RED not in picture
