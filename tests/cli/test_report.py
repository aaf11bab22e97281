"""The report, in real Chromium."""

import json
import os
import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
import torch
from cli.driving import MARKUP, page_data, succeed
from playwright.sync_api import expect, sync_playwright

from edgewise.chem import page as pages
from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.results import Results, write_metrics

RAISING, LOWERING = "#e66100", "#1a85ff"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking = pytest.fail if os.environ.get("EDGEWISE_REQUIRE_BROWSER") else pytest.skip
        lacking("The report's tests need Chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, folder):
    """It must log no error, and ask for nothing but itself."""
    page, address, faults = browser.new_page(), (folder / "report.html").as_uri(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda own: own.url.startswith((address, "data:", "blob:")) or faults.append(own.url))
    page.goto(address)
    expect(page.locator("#count")).not_to_be_empty(timeout=30_000)
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(browser, several):
    with opened(browser, several.folder) as page:
        yield page


def words(page, selector="body"):
    return " ".join(page.inner_text(selector).split())


def shown(page):
    return [int(text.split()[1]) for text in page.locator("figure > .small").all_inner_texts()]


def test_every_cards_numbers_are_those_of_real_deletion(run):
    target, rows = Results(run.folder).models()[0].target, [row for row in run.rows if not row["error"]]
    for row, card in list(zip(rows, page_data(run.folder)["molecules"], strict=True))[12:24]:
        (own,), graph = card["tasks"], to_graph(parse(row["smiles"]))
        assert own["bonds"][: len(row["top_bonds"])] == row["top_bonds"]
        assert len(own["bonds"]) == min(6, len(row["scores"]))
        sets = [[], *(own["bonds"][: k + 1] for k in range(len(own["bonds"]))), *([b] for b in own["bonds"])]
        bonds = torch.arange(graph.num_edges) // 2
        found = target.predict([graph.edge_subgraph(~torch.isin(bonds, torch.tensor(gone))) for gone in sets])
        found = found.double() if found.dim() == 1 else found[:, found[0].argmax()].double()
        assert [own["prediction"], *own["without"]] == pytest.approx(
            found[: len(own["bonds"]) + 1].tolist(), abs=6e-3
        )
        outputs = found if target.task == "regression" else found.logit()
        effects = outputs[0] - outputs[len(own["bonds"]) + 1 :]
        assert own["effects"] == pytest.approx(effects.tolist(), rel=0.02, abs=1e-3)


def test_held_out_molecules_come_first_and_can_be_sorted_and_filtered(page, several):
    def by(column, rows, sign=1):
        return sorted(rows, key=lambda row: sign * several.rows[row][column])

    assert shown(page) == by("prediction:assay active", range(24, 30), -1)
    page.select_option("#order", "lowest")
    assert shown(page) == by("prediction:assay active", range(24, 30))
    page.select_option("#label", label="yes")
    assert sorted(shown(page)) == [24, 27]
    page.select_option("#label", label="Any")
    page.select_option("#part", "far")
    page.select_option("#order", "far")
    assert shown(page) == by(
        "training_similarity", [r["row"] for r in several.rows if r["far_from_training"]]
    )
    assert words(page, "#cards").count("Far from training") == len(shown(page)) > 0


def test_search_and_paging(page):
    page.select_option("#order", "row")
    for typed, rows in {"m2-1": [7], "N#C": [31], "Row 3": [3], "absent": []}.items():
        page.fill("#search", typed)
        assert shown(page) == rows
    page.fill("#search", "")
    assert (shown(page), words(page, "#count")) == (list(range(24)), "1–24 of 32")
    page.click("#next")
    assert shown(page) == list(range(24, 32)) and page.is_disabled("#next")


@pytest.mark.parametrize("count", [1, 4])
def test_the_slider_marks_so_many_bonds_by_their_sign(page, several, count):
    own = page_data(several.folder)["molecules"][24]["tasks"][0]
    page.fill("#search", "row 24")
    page.fill("#bonds", str(count))
    marks = page.locator("figure > svg [data-bond]").all()
    assert {int(mark.get_attribute("data-bond")): mark.get_attribute("stroke") for mark in marks} == {
        bond: RAISING if effect > 0 else LOWERING
        for bond, effect in list(zip(own["bonds"], own["effects"], strict=True))[:count]
    }
    values = page.locator("dd").all_inner_texts()
    assert values[0] == "yes"
    assert list(map(float, values[1:])) == pytest.approx(
        [own["prediction"], own["without"][count - 1]], abs=6e-3
    )


def test_full_evidence_has_random_bonds_beside_it(page, several):
    own = page_data(several.folder)["tasks"][0]["evidence"]["24"]
    page.select_option("#order", "row")
    page.select_option("#part", "evidence")
    first = page.locator("figure").first
    expected = [own[f"{side}_{bonds}"] for side in ("without", "only") for bonds in ("top", "random")]
    assert list(map(float, first.locator("td").all_inner_texts())) == pytest.approx(expected, abs=6e-3)
    assert first.locator("details [data-bond]").count() == len(own["effects"])


def test_switching_task_changes_the_summary_and_the_cards(page, several):
    assert "A binary task" in words(page) and "A regression task" not in words(page)
    page.select_option("#task", label="assay value")
    page.fill("#search", "row 25")
    for phrase in ("A regression task", "Censored, such as >10 2", "Salts and mixtures 1", "A random forest"):
        assert phrase in words(page)
    assert f"Measured 1002 Predicted {several.rows[25]['prediction:assay value']:.4g}" in words(
        page, "#cards"
    )
    assert "One class in validation and test." in words(page)
    assert "fewer than two exact values to train on: assay dead." in words(page)


def test_a_fragments_example_leads_to_its_card(page, several):
    assert "These describe the model, not the chemistry." in words(page)
    page.locator(".examples button").first.click()
    assert shown(page) == [page_data(several.folder)["tasks"][0]["fragments"][0]["examples"][0]["row"]]


def test_a_card_is_saved_as_an_svg_that_stands_alone(page):
    page.fill("#search", "row 31")
    with page.expect_download() as download:
        page.click("text=Save SVG")
    picture = ElementTree.parse(download.value.path()).getroot()
    assert (download.value.suggested_filename, picture.tag) == (
        "row-31.svg",
        "{http://www.w3.org/2000/svg}svg",
    )
    assert [own.text for own in picture.findall(".//{*}text")] == ["N"]
    assert len(picture.findall("*[@data-bond]")) == 3


def test_the_users_text_stays_text(page):
    page.select_option("#task", "2")
    page.select_option("#label", label=MARKUP)
    assert page.locator("b, #mine").count() == 0
    assert page.locator("figcaption").first.text_content().startswith(MARKUP)
    assert page.locator("dd").first.text_content() == MARKUP
    assert f"32 {MARKUP}" in words(page)  # the refused row


def test_the_page_says_plainly_what_is_wrong(browser, copy):
    metrics = json.loads((copy / "metrics.json").read_bytes())
    del metrics["sha256"]
    metrics["run"]["split"] = "random"
    metrics["predictor"]["beats_chance"] = False
    metrics["explainer"] |= {"beats_random": False, "count": 20, "fidelity_plus": [0.4321] * 5}
    write_metrics(copy / "metrics.json", metrics)
    succeed("report", copy)
    with opened(browser, copy) as page:
        for phrase in ("predictor is no better", "explainer is no better", "split is random", "Of 42 rows"):
            assert phrase in words(page)
        assert not page.locator(".good").count() and "0.432" in page.text_content("details")


def test_of_too_many_molecules_the_held_out_ones_are_kept(binary, copy, monkeypatch):
    monkeypatch.setattr(pages, "MOST_MOLECULES", 20)
    succeed("report", copy)
    rows = {card["row"] for card in page_data(copy)["molecules"]}
    assert len(rows) == 20 and rows > {row["row"] for row in binary.rows if row["split"] == "test"}
    assert "holds 20 of the 39 molecules" in (copy / "report.html").read_text(encoding="utf-8")
