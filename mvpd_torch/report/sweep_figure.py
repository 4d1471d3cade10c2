"""A sweep's figure: a column of panels for each swept setting, in which every job is a dot of its own."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter

from mvpd_torch.intervals import Estimate
from mvpd_torch.report.figures import as_svg
from mvpd_torch.report.text import NAMES, marked, printable

PALETTE = colormaps["tab10"]
MOST_TICKS = 8
_LABELS = {"model.hidden": "Hidden units (model.hidden)", "data.chunk_size": "Chunk size (data.chunk_size)"}


@dataclass(frozen=True)
class Point:
    """One finished job."""

    settings: dict[str, str]  # the swept ones
    metric: str  # what both scores measure
    training: float
    held_out: Estimate
    seconds: float


def sweep_svg(points: Sequence[Point], problem_keys: Collection[str], synthetic: bool) -> bytes:
    with rc_context({"text.parse_math": False}):  # so that no dollar sign starts a formula
        return as_svg(sweep_figure(points, problem_keys, synthetic))


def sweep_figure(points: Sequence[Point], problem_keys: Collection[str], synthetic: bool) -> Figure:
    """Jobs whose scores are different metrics share no axis: each metric has its own block of panels."""
    metrics = list(dict.fromkeys(point.metric for point in points))
    figure = Figure((1 + 4.5 * len(points[0].settings), 8.5 * len(metrics)), layout="constrained")
    figure.suptitle(marked("Each dot is one job", synthetic))
    for block, metric in zip(figure.subfigures(len(metrics), squeeze=False)[:, 0], metrics, strict=True):
        _block(block, [point for point in points if point.metric == metric], problem_keys)
    return figure


def _block(block: SubFigure, points: Sequence[Point], problem_keys: Collection[str]) -> None:
    keys, name = list(points[0].settings), NAMES[points[0].metric]
    panels = block.subplots(3, len(keys), squeeze=False, sharex="col", sharey="row", height_ratios=(3, 3, 2))
    titles = f"Training-side {name}", f"Held-out {name}, 95% interval", "Seconds to learn"
    for axes, title in zip(panels[:, 0], titles, strict=True):
        axes.set_ylabel(title)
    for column, key in zip(panels.T, keys, strict=True):
        _column(column, key, points, problem_keys)
    panels[2, 0].set_ylim(bottom=0)


def _column(panels: Sequence[Axes], key: str, points: Sequence[Point], problem_keys: Collection[str]) -> None:
    values = list(dict.fromkeys(point.settings[key] for point in points))
    numbers = None if key == "seed" or key in problem_keys else _numbers(values)
    series = _series(key, points, problem_keys)
    for index, (label, members) in enumerate(series.items()):
        shift = 0.5 * ((index + 0.5) / len(series) - 0.5)  # keeps the series apart within a category
        places = numbers or {value: place + shift for place, value in enumerate(values)}
        members.sort(key=lambda point: places[point.settings[key]])
        x = [places[point.settings[key]] for point in members]
        # A line joins only jobs that differ in nothing else.
        joined = numbers and len({_label(point, set(point.settings) - {key}) for point in members}) == 1
        colour = PALETTE(index)
        scores = [(point.training, point.held_out.value, point.seconds) for point in members]
        for axes, y in zip(panels, zip(*scores, strict=True), strict=True):
            axes.plot(x, y, "o-" if joined else "o", color=colour, label=label, markersize=4, linewidth=1)
        lows, highs = [point.held_out.low for point in members], [point.held_out.high for point in members]
        panels[1].vlines(x, lows, highs, color=colour, alpha=0.35)
    _x_axis(panels[2], key, values, numbers)
    if len(series) > 1:
        panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=7.5)
    for axes in panels:
        axes.grid(axis="y", color="0.92")
        axes.spines[["top", "right"]].set_visible(False)


def _series(key: str, points: Sequence[Point], problem_keys: Collection[str]) -> dict[str, list[Point]]:
    """Jobs by their other settings or, if those are too many to colour, by their problem alone."""
    others = set(points[0].settings) - {key}
    for keys in (others, others & set(problem_keys)):
        series = defaultdict(list)
        for point in points:
            series[_label(point, keys)].append(point)
        if len(series) <= PALETTE.N and (len(series) < len(points) or keys <= set(problem_keys)):
            return series
    return {"": list(points)}


def _label(point: Point, keys: Collection[str]) -> str:
    return printable(", ".join(f"{key}={value}" for key, value in point.settings.items() if key in keys))


def _numbers(values: Sequence[str]) -> dict[str, float] | None:
    """None unless every value is a number."""
    try:
        numbers = {value: float(value) for value in values}
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers.values())) else None


def _x_axis(axes: Axes, key: str, values: Sequence[str], numbers: dict[str, float] | None) -> None:
    axes.set_xlabel(_LABELS.get(key, key))
    if not numbers:
        labels = [textwrap.fill(printable(value), 18) for value in values]
        axes.set_xticks(range(len(values)), labels, rotation=90 if len("".join(labels)) > 45 else 0)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return
    if 0 < 10 * min(numbers.values()) <= max(numbers.values()):
        axes.set_xscale("log")
    if len(numbers) <= MOST_TICKS:
        axes.set_xticks(sorted(numbers.values()))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.5g}"))
    axes.minorticks_off()
