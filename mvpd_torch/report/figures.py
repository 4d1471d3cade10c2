"""The figures of the dashboard and the reports. They use no global state of matplotlib."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from itertools import cycle

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from mvpd_torch.evaluation.calibration import CalibrationPoint, NetBenefit
from mvpd_torch.evaluation.learning_curve import CurvePoint
from mvpd_torch.intervals import Estimate
from mvpd_torch.report.text import printable
from mvpd_torch.tasks import Scored, ScoredTwoClasses

COLOURS = ("#17609c", "#d1731c", "#6b7683", "#3d8f5f", "#9a4d9e", "#b5373a", "#b8a12a", "#38a3b5")


def confusion(cells: np.ndarray, classes: Sequence[str], synthetic: bool) -> Figure:
    """`cells` is (true class, label), in visits."""
    figure, axes = _square("Confusion matrix", "Predicted", "True", synthetic)
    shares, edges = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1e-9), np.arange(len(cells) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares) if len(cells) <= 12 else ():
        text = f"{cells[row, column]:.0f}" + (f"\n{share:.0%}" if len(cells) < 5 else "")
        colour = "white" if share > 0.55 else "black"
        axes.text(column, row, text, ha="center", va="center", size=max(17 - 2 * len(cells), 7), color=colour)
    places, names = range(len(cells)), list(map(as_text, classes))
    if len(cells) == 2:
        axes.set_xticks(places, names)
        axes.set_yticks(places, names, rotation=90, va="center")
    else:
        axes.set_position((0.31, 0.27, 0.66, 0.64))
        axes.set_xticks(places, names, rotation=40, ha="right", rotation_mode="anchor", size=8)
        axes.set_yticks(places, names, size=8)
    axes.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]])
    return figure


def roc(systems: Mapping[str, ScoredTwoClasses], synthetic: bool) -> Figure:
    """The first system's operating point is marked."""
    figure, axes = _square("ROC curve", "1 − specificity", "Sensitivity", synthetic, diagonal=True)
    for (name, scored), colour in zip(systems.items(), cycle(COLOURS)):
        curves, metrics = scored.curves(), scored.metrics()
        label = f"{as_text(name).lstrip('_')} ({metrics['auc']:.2f})"
        axes.plot(curves["false_positive_rate"], curves["sensitivity"], color=colour, label=label)
        if name == next(iter(systems)):
            axes.plot(1 - metrics["specificity"], metrics["sensitivity"], "o", color=colour)
    axes.legend(loc="lower right", frameon=False, fontsize=8.5 if len(systems) < 5 else 7)
    return figure


def agreement(scored: Scored, name: str, synthetic: bool) -> Figure:
    figure, axes = _square("Estimate against truth", f"True {as_text(name)}", "Estimate", synthetic)
    _dots(axes, scored.truth, scored.predicted)
    ends = axes.get_xlim()[0], axes.get_xlim()[1], *axes.get_ylim()
    axes.set(xlim=(min(ends), max(ends)), ylim=(min(ends), max(ends)))
    axes.axline((0, 0), (1, 1), color="0.7", linestyle=":", transform=axes.transAxes)
    return figure


def errors(scored: Scored, synthetic: bool) -> Figure:
    figure, axes = _square("Errors", "Estimate", "Estimate minus truth", synthetic)
    _dots(axes, scored.predicted, scored.predicted - scored.truth)
    axes.axhline(0, color="0.7", linestyle=":")
    return figure


def learning_curve(points: Sequence[CurvePoint], metric: str, synthetic: bool) -> Figure:
    figure, axes = _square("Learning curve", "Training speakers", metric, synthetic)
    speakers, (values, lows, highs) = [p.speakers for p in points], np.array([astuple(p.score) for p in points]).T
    axes.fill_between(speakers, lows, highs, color=COLOURS[0], alpha=0.15, linewidth=0)
    axes.plot(speakers, values, "o-", color=COLOURS[0])
    axes.autoscale()
    axes.set_xscale("log")
    axes.set_xticks(speakers, map(str, speakers))
    axes.minorticks_off()
    axes.set_position((0.2, 0.14, 0.75, 0.77))
    return figure


def precision_recall(scored: ScoredTwoClasses, synthetic: bool) -> Figure:
    figure, axes = _square("Precision and recall", "Recall", "Precision", synthetic)
    curves = scored.curves()
    axes.step(curves["sensitivity"], curves["precision"], color=COLOURS[0])
    axes.axhline(curves["precision"][-1], color="0.7", linestyle=":")
    return figure


def calibration(curve: Sequence[CalibrationPoint], synthetic: bool) -> Figure:
    figure, axes = _square("Calibration", "Predicted probability", "Observed share", synthetic, diagonal=True)
    axes.plot([point.predicted for point in curve], [point.observed for point in curve], "o-", color=COLOURS[0])
    return figure


def decision_curve(points: Sequence[NetBenefit], synthetic: bool) -> Figure:
    figure, axes = _square("Decision curve", "Threshold probability", "Net benefit", synthetic)
    thresholds, model, everyone = np.array(list(map(astuple, points))).T
    axes.plot(thresholds, model, color=COLOURS[0], label="Act on the model")
    axes.plot(thresholds, everyone, color=COLOURS[1], label="Act on everyone")
    axes.axhline(0, color=COLOURS[2], linestyle=":", label="Act on nobody")
    highest = max(model.max(), everyone.max(), 0.001)
    axes.set_ylim(-0.15 * highest, 1.4 * highest)
    axes.legend(loc="upper right", frameon=False, fontsize=8.5)
    return figure


def forest(
    estimates: Mapping[str, Estimate], colours: Sequence[int], metric: str, reference: float, synthetic: bool
) -> Figure:
    """Each estimate with its interval, in one of `COLOURS`. A dotted line marks the reference."""
    height = 0.9 + 0.28 * len(estimates)
    figure = Figure((8, height))
    axes = figure.add_axes((0.42, 0.55 / height, 0.55, 1 - 0.65 / height), xlabel=_marked(metric, synthetic))
    for row, (estimate, colour) in enumerate(zip(estimates.values(), colours, strict=True)):
        axes.plot([estimate.low, estimate.high], [row, row], color=COLOURS[colour], linewidth=2)
        axes.plot(estimate.value, row, "o", color=COLOURS[colour])
    axes.axvline(reference, color="0.7", linestyle=":")
    axes.set_yticks(range(len(estimates)), [as_text(name, 45) for name in estimates])
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def mfcc_examples(examples: Mapping[str, np.ndarray], hop_ms: float, synthetic: bool) -> Figure:
    """Each example is (n_mfcc, frames)."""
    figure = Figure((7.2, 3.2))
    panels = figure.subplots(1, len(examples), squeeze=False, gridspec_kw={"bottom": 0.16, "left": 0.08, "right": 0.98})
    limit = max(np.abs(mfcc[1:]).max() for mfcc in examples.values())
    for axes, (name, mfcc) in zip(panels[0], examples.items(), strict=True):
        extent = (0, mfcc.shape[1] * hop_ms / 1000, 0.5, len(mfcc) - 0.5)
        axes.imshow(mfcc[1:], aspect="auto", origin="lower", cmap="RdBu_r", vmin=-limit, vmax=limit, extent=extent)
        axes.set(title=_marked(as_text(name), synthetic), xlabel="Seconds", yticks=range(1, len(mfcc), 3))
    panels[0, 0].set_ylabel("MFCC")
    return figure


def recording(samples: np.ndarray, rate: int, spans: Sequence[tuple[float, float]], band: float) -> Figure:
    """Waveform and spectrogram of samples (time,), with the analysed spans shaded."""
    figure = Figure((9, 3.3))
    margins = {"left": 0.1, "right": 0.99, "top": 0.98, "bottom": 0.15, "hspace": 0.08}
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(1, 2), gridspec_kw=margins)
    seconds, size = len(samples) / rate, round(0.04 * rate)
    columns = np.array_split(samples, min(len(samples), 1500))
    lows, highs = np.array([(column.min(), column.max()) for column in columns]).T
    top.fill_between(np.linspace(0, seconds, len(columns)), lows, highs, color=COLOURS[0], linewidth=0.4)
    padded = np.pad(samples - samples.mean(), size // 2 + 1)
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[np.linspace(0, len(samples), 700).astype(int)]
    levels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(size))).T + 1e-12)
    loudest, extent = max(levels.max(), -100), (0, seconds, 0, rate / 2000)
    bottom.imshow(levels, aspect="auto", origin="lower", cmap="gray_r", vmin=loudest - 80, vmax=loudest, extent=extent)
    bottom.set(xlabel="Seconds", ylabel="kHz", ylim=(0, min(band, rate / 2) / 1000), xlim=(0, seconds))
    top.set_ylabel("Signal")
    for analysed in spans:
        top.axvspan(*analysed, color=COLOURS[1], alpha=0.15, linewidth=0)
        bottom.vlines(analysed, 0, rate / 2000, color=COLOURS[1])
    return figure


def as_svg(figure: Figure) -> bytes:
    content = io.BytesIO()
    # Text stays text, so that the viewer's fonts draw a class's name in any script.
    with rc_context({"svg.hashsalt": "mvpd", "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()


def as_png(figure: Figure, dpi: int = 100) -> bytes:
    content = io.BytesIO()
    figure.set_dpi(dpi)
    FigureCanvasAgg(figure).print_png(content, pil_kwargs={"compress_level": 3})
    return content.getvalue()


def as_text(words: str, longest: int = 18) -> str:
    """A user's words for a label: shortened, and with no dollar sign that matplotlib would take for a formula."""
    words = printable(words)
    return (words if len(words) <= longest else f"{words[: longest - 1]}…").replace("$", r"\$")


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    axes.plot(x, y, ".", color=COLOURS[0], alpha=0.5, markeredgewidth=0, markersize=8, rasterized=len(x) > 1000)
    axes.autoscale()
    axes.set_position((0.2, 0.14, 0.75, 0.77))


def _square(title: str, x: str, y: str, synthetic: bool, diagonal: bool = False) -> tuple[Figure, Axes]:
    figure = Figure((3.8, 3.8))
    axes = figure.add_axes((0.17, 0.14, 0.78, 0.77), xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axes.set_title(_marked(title, synthetic), y=1.0, size=11)
    if diagonal:
        axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    return figure, axes


def _marked(title: str, synthetic: bool) -> str:
    return f"{title} (synthetic)" if synthetic else title
