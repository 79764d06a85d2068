"""The plots, as SVG whose labels stay text, so that the reader's fonts show any script."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foldwise.evaluation.overview import Overview
from foldwise.evaluation.performance import BASELINE, Curves
from foldwise.report.content import Content
from foldwise.report.grids import heading
from foldwise.results import EvaluateResult, OutliersResult, Result, TrainResult

# From Okabe and Ito's palette for colour-blind readers.
BLUE, ORANGE, GREEN, VERMILION, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#777777"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "foldwise",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "legend.frameon": False,
}
BARS = 20
LABEL_LENGTH = 26
_style_lock = threading.Lock()  # Matplotlib's settings are global.


def draw_figures(content: Content) -> dict[str, bytes]:
    with _style_lock, mpl.rc_context(STYLE), warnings.catch_warnings():
        # Matplotlib's font only measures the text; the browser draws it.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not"
        )
        return {name: _svg(figure) for name, figure in _figures(content)}


def _figures(content: Content) -> Iterator[tuple[str, Figure]]:
    result, curves, overview = content.result, content.curves, content.overview
    yield "leaderboard", _leaderboard(result)
    if curves and isinstance(result, EvaluateResult):
        yield "roc", _roc(curves)
        yield "precision-recall", _precision_recall(curves, result.positive_rate)
        yield "calibration", _calibration(curves)
        yield "threshold", _threshold(curves, result.performance.threshold)
    if isinstance(result, TrainResult):
        yield "importance", _bars(result.importance, "Share of the variation in the score")
    if overview and overview.ranking:
        ranking = {one.column: one.correlation for one in overview.ranking}
        yield "ranking", _bars(ranking, "Correlation with the target")
        yield "heatmap", _heatmap(overview)
        if overview.boxes:
            yield "boxes", _boxes(overview, [result.negative, result.positive])


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return file.getvalue()


def _label(text: str, most: int = LABEL_LENGTH) -> str:
    """Cut in the middle, as long names often differ only at their ends. XML bars control codes."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    most = most if text.isascii() or max(text) < "\u1100" else most * 2 // 3
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def _margin(labels: Sequence[str]) -> float:
    widths = (sum(1 if letter < "\u1100" else 1.7 for letter in label) for label in labels)
    return 0.3 + 0.078 * max(widths)


def _canvas(
    width: float, height: float, left: float = 0.65, bottom: float = 0.5
) -> tuple[Figure, Axes]:
    """Margins are given in inches: measuring the labels would double the time to draw."""
    figure = Figure((width, height))
    box = (left / width, bottom / height, 1 - (left + 0.2) / width, 1 - (bottom + 0.15) / height)
    return figure, figure.add_axes(box)


def _leaderboard(result: Result) -> Figure:
    entries = [entry for entry in result.leaderboard if entry.name != BASELINE]
    entries += result.invalid if isinstance(result, OutliersResult) else []
    labels = [_label(e.name if e.valid else f"invalid: {e.name}", 50) for e in entries]
    figure, axes = _canvas(9, 0.8 + 0.3 * len(entries), _margin(labels))
    for row, entry in enumerate(entries):
        colour, marker = (BLUE, "o") if entry.valid else (VERMILION, "x")
        axes.plot([entry.low, entry.high], [row, row], color=colour)
        axes.plot(entry.value, row, marker, color=colour)
    axes.set_yticks(range(len(entries)), labels)
    axes.set(ylim=(len(entries) - 0.5, -0.5), xlabel=f"{heading(result.metric)}, with 95% interval")
    return figure


def _curve(x: Sequence[float], y: Sequence[float], x_name: str, y_name: str) -> tuple[Figure, Axes]:
    figure, axes = _canvas(3.6, 3.2)
    axes.plot(x, y, color=BLUE)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x_name, ylabel=y_name)
    return figure, axes


def _roc(curves: Curves) -> Figure:
    figure, axes = _curve(
        [0, *curves.false_alarm_rate], [0, *curves.recall], "False alarm rate", "Recall"
    )
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    return figure


def _precision_recall(curves: Curves, positive_rate: float) -> Figure:
    figure, axes = _curve(curves.recall, curves.precision, "Recall", "Precision")
    axes.axhline(positive_rate, linestyle=":", color=GREY)
    return figure


def _calibration(curves: Curves) -> Figure:
    figure, axes = _curve(curves.predicted, curves.observed, "Predicted rate", "Observed rate")
    top = min(1.02, 1.1 * max(*curves.predicted, *curves.observed, 1e-6))
    axes.plot(curves.predicted, curves.observed, "o", color=BLUE, markersize=4)
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    return figure


def _threshold(curves: Curves, threshold: float) -> Figure:
    figure, axes = _canvas(5.4, 3.2, left=0.45)
    precision, recall = np.array(curves.precision), np.array(curves.recall)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    lines = (
        ("Precision", precision, BLUE, "-"),
        ("Recall", recall, ORANGE, "--"),
        ("F1", f1, GREEN, "-."),
    )
    for name, values, colour, style in lines:
        axes.plot(curves.thresholds, values, style, color=colour, label=name)
    axes.axvline(threshold, linestyle=":", color=GREY, label="Threshold")
    axes.set(xlabel="Threshold", ylim=(0, 1.15))
    axes.legend(loc="upper center", ncols=4)
    return figure


def _bars(values: Mapping[str, float], name: str) -> Figure:
    shown = list(values.items())[:BARS]
    labels, sizes = [_label(column) for column, _ in shown], [size for _, size in shown]
    figure, axes = _canvas(5.6, 0.9 + 0.22 * len(shown), _margin(labels))
    axes.barh(range(len(shown)), sizes, color=[BLUE if size >= 0 else ORANGE for size in sizes])
    axes.set_yticks(range(len(shown)), labels)
    part = f" (top {BARS} of {len(values):,})" if len(values) > BARS else ""
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel=name + part)
    return figure


def _heatmap(overview: Overview) -> Figure:
    labels = [_label(name, 20) for name in overview.heatmap_columns]
    margin = _margin(labels)
    figure, axes = _canvas(4.4 + margin, 3.7 + margin, margin, margin)
    image = axes.imshow(
        overview.heatmap, cmap="PuOr", vmin=-1, vmax=1, interpolation="none", aspect="auto"
    )
    axes.set_xticks(range(len(labels)), labels, rotation=90)
    axes.set_yticks(range(len(labels)), labels)
    figure.colorbar(image, ax=axes, ticks=[-1, 0, 1])
    return figure


def _boxes(overview: Overview, class_names: Sequence[str]) -> Figure:
    columns = list(dict.fromkeys(box.column for box in overview.boxes))
    figure = Figure((2.7 * len(columns), 3.2))
    grid = {"left": 0.25 / len(columns), "right": 0.98, "wspace": 0.4, "bottom": 0.1}
    every_axes = figure.subplots(1, len(columns), squeeze=False, gridspec_kw=grid)[0]
    for axes, column in zip(every_axes, columns, strict=True):
        boxes = [box for box in overview.boxes if box.column == column]
        keys = ("q1", "med", "q3", "whislo", "whishi", "fliers")
        stats = [dict(zip(keys, (*b.quartiles, *b.whiskers, b.fliers), strict=True)) for b in boxes]
        fliers = {"marker": ".", "markersize": 3, "markeredgecolor": GREY}
        positions = [box.label for box in boxes]
        axes.bxp(
            stats,
            positions,
            widths=0.5,
            medianprops={"color": BLUE},
            flierprops=fliers,
            manage_ticks=False,
        )
        for fence in (fence for fence in overview.fences if fence.column == column):
            span = (fence.label - 0.42, fence.label + 0.42)
            axes.hlines([fence.low, fence.high], *span, colors=VERMILION, linestyles="dashed")
        axes.set_xticks([0, 1], [_label(name, 12) for name in class_names])
        axes.set(title=_label(column), xlim=(-0.6, 1.6))
    return figure
