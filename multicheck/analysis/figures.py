"""The report's figures. They hold no names that a user chose: those go in the captions, where any script is legible."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from multicheck.analysis.metrics import UNJUDGED, Bin, Scores
from multicheck.analysis.significance import McNemar

# Orange and blue stay apart for colour-blind readers, and in print.
FIRST, SECOND, INK, RULE = "#d9822b", "#2563a8", "#1c2430", "#aab2bd"
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f4f7fb", SECOND])
_SMALL = 8
_APART = {"wspace": 0.08}


def save(figure: Figure, path: Path) -> bytes:
    """Write a PDF for papers, and return an SVG for the page."""
    figure.savefig(path, format="pdf", metadata={"CreationDate": None})
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def discordance(seeds: Sequence[str], tests: Sequence[McNemar]) -> Figure:
    """Bars of b and c for each seed, beside McNemar's 2×2 table averaged over the seeds."""
    figure = Figure(figsize=(9, 3), layout="constrained")
    bars, table = figure.subplots(1, 2, width_ratios=[3, 2], gridspec_kw=_APART)
    positions = np.arange(len(tests))
    for offset, counts, colour, label in (
        (-0.19, [test.b for test in tests], FIRST, "b: only A is right"),
        (0.19, [test.c for test in tests], SECOND, "c: only B is right"),
    ):
        drawn = bars.bar(positions + offset, counts, width=0.36, color=colour, label=label)
        bars.bar_label(drawn, fmt="{:,.0f}", fontsize=_SMALL, padding=2)
    bars.set_xticks(positions, seeds, parse_math=False)
    bars.set_xlim(-0.8, len(tests) - 0.2)
    bars.set_ylim(0, 1.12 * max(1, *(max(test.b, test.c) for test in tests)))
    bars.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    _label(bars, "seed" if any(seeds) else "", "rows")
    bars.legend(frameon=False, fontsize=_SMALL + 1, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))

    cells = np.mean([[[test.both_right, test.b], [test.c, test.both_wrong]] for test in tests], axis=0)
    _heatmap(table, cells, cells / cells.max(), ["A right", "A wrong"], ["B right", "B wrong"])
    table.set_title("rows, mean over seeds" if len(tests) > 1 else "rows", fontsize=_SMALL + 1)
    return figure


def diagnosis(seeds: Sequence[Scores], reliability: Sequence[Sequence[Bin]]) -> Figure:
    """The confusion matrix averaged over seeds, beside a reliability diagram if there are probabilities."""
    calibrated = any(reliability)
    figure = Figure(figsize=(9 if calibrated else 5.6, 3.6), layout="constrained")
    axes = figure.subplots(1, 1 + calibrated, width_ratios=[3, 2][: 1 + calibrated], squeeze=False, gridspec_kw=_APART)[
        0
    ]
    truths = list(seeds[0].confusion)
    answers = truths + [UNJUDGED] * any(scores.unjudged for scores in seeds)
    cells = np.mean(
        [[[scores.confusion[truth].get(answer, 0) for answer in answers] for truth in truths] for scores in seeds],
        axis=0,
    )
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    _heatmap(axes[0], cells, shares, _wrapped(truths), _wrapped(answers))
    axes[0].set_xlabel("answer", fontsize=_SMALL + 1)
    axes[0].set_ylabel("truth", fontsize=_SMALL + 1)
    axes[0].set_title("rows, mean over seeds" if len(seeds) > 1 else "rows", fontsize=_SMALL + 1)
    if calibrated:
        _reliability(axes[1], [bins for bins in reliability if bins])
    return figure


def _reliability(axes: Axes, seeds: Sequence[Sequence[Bin]]) -> None:
    axes.plot([0, 1], [0, 1], color=RULE, linestyle="--", linewidth=1)
    for bins in seeds:
        confidence, accuracy = [band.confidence for band in bins], [band.accuracy for band in bins]
        rows = np.array([band.rows for band in bins])
        alpha = 0.85 if len(seeds) == 1 else 0.45
        axes.plot(confidence, accuracy, color=SECOND, linewidth=1, alpha=alpha)
        axes.scatter(confidence, accuracy, s=4 + 250 * rows / rows.sum(), color=SECOND, alpha=alpha, linewidths=0)
    axes.set(xlim=(0, 1.05), ylim=(-0.03, 1.05))
    axes.set_title("reliability, a line for each seed" if len(seeds) > 1 else "reliability", fontsize=_SMALL + 1)
    _label(axes, "confidence", "share right")


def _heatmap(
    axes: Axes, cells: NDArray[np.float64], shades: NDArray[np.float64], rows: Sequence[str], columns: Sequence[str]
) -> None:
    axes.pcolormesh(shades, cmap=_SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=1.5)
    decimals = 0 if np.array_equal(cells, cells.round()) else 1
    for (row, column), count in np.ndenumerate(cells):
        colour = "white" if shades[row, column] > 0.65 else INK
        text = f"{count:,.{decimals}f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, fontsize=_SMALL + 1)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.tick_params(length=0, labelsize=_SMALL)
    axes.tick_params("x", labelsize=min(_SMALL, 42 / len(columns)))
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, fontsize=_SMALL + 1)
    axes.set_ylabel(y, fontsize=_SMALL + 1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(length=0, labelsize=_SMALL)


def _wrapped(classes: Sequence[str]) -> list[str]:
    return [name.replace("_", "\n") for name in classes]
