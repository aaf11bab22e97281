"""Kept edges, as arcs over a sentence's words or between a question's mentions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from edgewise.nlp.mention_graphs import RELATIONS
from edgewise.nlp.sentences import NO_ROLE

LAYER_COLOURS = ("#0072b2", "#c8372d")
RELATION_COLOURS = ("#0072b2", "#c8372d", "#009e73", "#9aa1ab")
PAPER = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}
LETTER, MOST_DRAWN = 0.085, 400  # inches; edges in a layer


def draw_sentence(ax: Axes, shown: dict[str, Any]) -> None:
    """`shown` has `words`, `predicate`, the predicted `roles`, and `arcs` as [layer, from, to, label]."""
    widths = _widths(shown)
    places, tallest = widths.cumsum() - widths / 2, 0.0
    for number, (place, word, role) in enumerate(zip(places, shown["words"], shown["roles"], strict=True)):
        box = {"facecolor": "#ffe9a8", "edgecolor": "none"} if number == shown["predicate"] else None
        ax.text(place, -0.08, word, ha="center", va="top", bbox=box, parse_math=False)
        if role != NO_ROLE:
            ax.text(place, -0.36, role, ha="center", va="top", size=8, weight="bold", parse_math=False)
    labels: dict[tuple, tuple[float, str]] = {}
    for layer, sender, receiver, label in shown["arcs"]:
        start, end = places[sender], places[receiver]
        height = 0.24 * abs(end - start) ** 0.6 + 0.1 * layer + 0.05 * (start > end)
        _arc(ax, (start, 0), (end, 0), -2 * height / (end - start), LAYER_COLOURS[layer])
        pair, tallest = (min(start, end), max(start, end)), max(tallest, height)
        labels[pair] = max(labels.get(pair, (0, label)), (height, label))
    for pair, (height, label) in labels.items():
        ax.text(
            sum(pair) / 2,
            height + 0.02,
            label,
            ha="center",
            va="bottom",
            size=8,
            bbox=PAPER,
            parse_math=False,
        )
    ax.set(xlim=(0, widths.sum()), ylim=(-0.55, tallest + 0.25), aspect="equal")
    ax.set_title(shown["model"], fontsize=10, loc="left")
    ax.set_axis_off()


def sentence_figure(panels: Sequence[dict[str, Any]]) -> Figure:
    width = min(max(_widths(own).sum() for own in panels), 100)
    figure = Figure(figsize=(max(width, 4) + 0.4, 2 * len(panels) + 0.4), layout="constrained")
    for ax, shown in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        draw_sentence(ax, shown)
    _legend(figure, LAYER_COLOURS, ["Kept in layer 0", "Kept in layer 1"])
    return figure


def question_figure(shown: dict[str, Any]) -> Figure:
    """`shown` has `mentions` as [document, text, mark], and `arcs` as [layer, from, to, relation]."""
    mentions, layers = shown["mentions"], shown["layers"]
    figure = Figure(figsize=(11, 1.2 + 0.19 * len(mentions)), layout="constrained")
    panels = figure.subplots(1, layers, sharey=True)
    for layer, ax in enumerate(panels):
        arcs = [arc[1:] for arc in shown["arcs"] if arc[0] == layer]
        for sender, receiver, relation in sorted(arcs, key=lambda arc: arc[2])[:MOST_DRAWN][::-1]:
            bend = min(0.6, 12 / abs(sender - receiver))
            _arc(ax, (0, sender), (0, receiver), bend, RELATION_COLOURS[relation])
        for row, (document, *_) in enumerate(mentions):
            ax.axhspan(row - 0.5, row + 0.5, color="#f1f3f5" if document % 2 else "white", zorder=0)
        ax.plot(np.zeros(len(mentions)), range(len(mentions)), ".", color="#444444")
        drawn = f", {MOST_DRAWN} drawn" if len(arcs) > MOST_DRAWN else ""
        ax.set_title(f"Layer {layer}: {len(arcs):,} of {shown['edges']:,} kept{drawn}", fontsize=10)
        ax.set(xlim=(-1, 1), ylim=(len(mentions) - 0.5, -0.5), xticks=[])
        ax.spines[:].set_visible(False)
        ax.tick_params(left=False)
    names = [f"{mark}{text[:30]} [{document + 1}]" for document, text, mark in mentions]
    panels[0].set_yticks(range(len(mentions)), names, size=8, parse_math=False)
    for label, (*_, mark) in zip(panels[0].get_yticklabels(), mentions, strict=True):
        label.set_fontweight("bold" if mark else "normal")
    _legend(figure, RELATION_COLOURS, RELATIONS)
    return figure


def _widths(shown: dict[str, Any]) -> np.ndarray:
    lengths = [max(len(word), len(role)) for word, role in zip(shown["words"], shown["roles"], strict=True)]
    return LETTER * np.array(lengths) + 0.25


def _arc(ax: Axes, start: tuple, end: tuple, bend: float, colour: str) -> None:
    style = f"arc3,rad={bend:.4f}"
    ax.add_patch(
        FancyArrowPatch(start, end, connectionstyle=style, arrowstyle="-|>", mutation_scale=9, color=colour)
    )


def _legend(figure: Figure, colours: Sequence[str], names: Sequence[str]) -> None:
    keys = [Line2D([], [], color=colour) for colour in colours]
    figure.legend(keys, names, loc="outside lower center", ncols=len(names), frameon=False)
