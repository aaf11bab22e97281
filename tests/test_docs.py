import re
from dataclasses import asdict
from pathlib import Path

import pytest

import edgewise as ew
from edgewise.core.numbers import seeded

ROOT = Path(__file__).parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
FOLLOWING_ON = ["your-model", "graphs", "other-models", "methods", "gates", "study"]
PAGES = sorted(DOCS.glob("*.md"))


def text(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"```python\n(.*?)```", text(page), re.DOTALL)


def run_examples(*pages):
    names = {}
    with seeded(0):
        for page in pages:
            exec(compile("\n".join(examples(page)), page.name, "exec"), names)
    return names


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_quick_start_and_the_readme_find_the_planted_edge():
    names = run_examples(DOCS / "quick-start.md", README)
    for graph, explanation in zip(names["graphs"], names["explanations"], strict=True):
        assert graph.edge_index[:, explanation.top(0.1)].T.tolist() == [[0, 1], [1, 0]]


def test_the_examples_on_models_and_methods_run():
    names = run_examples(*(DOCS / f"{name}.md" for name in FOLLOWING_ON))
    assert len(names["explanations"]) == len(names["graphs"])
    assert names["as_published"].settings.similarity == "inner"
    assert names["masked"].shape == (len(names["graphs"]), 3)
    graph = names["graphs"][0]
    (guest,) = names["FewNeighbours"](names["task"]).explain([graph])
    degrees = graph.edge_index[1].bincount()
    assert guest.scores.tolist() == pytest.approx((1 / (1 + degrees[graph.edge_index].sum(0))).tolist())


def test_no_page_has_examples_that_are_not_run():
    assert {page.stem for page in PAGES if examples(page)} == {"quick-start", *FOLLOWING_ON}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text(page)):
        linked = page.parent / name if name else page
        assert linked.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(linked), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in text(README) for page in PAGES)


@pytest.mark.parametrize(("method", "page"), [(ew.EGIB, "methods.md"), (ew.GraphMask, "gates.md")])
def test_the_table_of_settings_is_the_codes(method, page):
    rows = re.findall(r"^\| `(\w+)` \| `(.+?)` \| `(.+?)` \|", text(DOCS / page), re.MULTILINE)
    assert {name: eval(default) for name, default, _ in rows} == asdict(method.Settings())
    assert {name: eval(paper) for name, _, paper in rows} == asdict(method.Settings(**method.PAPER))
