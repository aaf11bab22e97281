"""Fidelity against the share of edges chosen."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

OURS, CONTROL = "#c8372d", "#6b7280"


def fidelity_curves(evaluation: dict[str, Any], edges: str = "edges") -> Figure:
    """Two panels from `Evaluation.to_dict()` and a `method` name, each with the random control."""
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    shares = [1 - sparsity for sparsity in evaluation["sparsity"]]
    titles = {
        "plus": f"Top {edges} deleted (Fidelity+): higher is better",
        "minus": f"Only top {edges} kept (Fidelity−): lower is better",
    }
    panels = figure.subplots(1, 2, sharey=True)
    for ax, (side, title) in zip(panels, titles.items(), strict=True):
        ax.plot(shares, evaluation[f"fidelity_{side}"], "o-", color=OURS, label=evaluation["method"])
        ax.plot(
            shares, evaluation[f"random_{side}"], "s--", color=CONTROL, label=f"Random {edges}", markersize=5
        )
        for curve, colour in ((f"fidelity_{side}", OURS), (f"random_{side}", CONTROL)):
            if bounds := evaluation.get("intervals", {}).get(curve):
                ax.fill_between(shares, *zip(*bounds, strict=True), color=colour, alpha=0.12, linewidth=0)
        ax.axhline(0, color="#d1d5db", linewidth=0.8, zorder=0)
        ax.set_title(title, fontsize=11, loc="left")
        ax.set_xlabel(f"Share of {edges} chosen (1 − sparsity)")
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.spines[["top", "right"]].set_visible(False)
    probability = evaluation["unit"] == "probability"
    panels[0].set_ylabel(
        "Fall in the class's probability" if probability else f"Change, in\n{evaluation['unit']}"
    )
    panels[0].legend(frameon=False)
    return figure
