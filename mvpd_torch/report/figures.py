"""The figures of the dashboard and the reports. They use no global state of matplotlib."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from mvpd_torch.evaluation.calibration import CalibrationPoint
from mvpd_torch.intervals import Estimate
from mvpd_torch.tasks import Scored

COLOURS = ("#17609c", "#d1731c", "#6b7683", "#3d8f5f", "#9a4d9e", "#b5373a")


def confusion(counts: Mapping[str, float], positive: str, negative: str, synthetic: bool) -> Figure:
    figure, axes = _square("Confusion matrix", "Predicted", "True", synthetic)
    cells = np.array(list(counts.values()), dtype=float).reshape(2, 2)
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1e-9)
    axes.pcolormesh([-0.5, 0.5, 1.5], [-0.5, 0.5, 1.5], shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text = f"{cells[row, column]:.0f}\n{share:.0%}"
        axes.text(column, row, text, ha="center", va="center", size=13, color="white" if share > 0.55 else "black")
    axes.set_xticks([0, 1], [positive, negative])
    axes.set_yticks([0, 1], [positive, negative], rotation=90, va="center")
    axes.set(xlim=(-0.5, 1.5), ylim=(1.5, -0.5))
    return figure


def roc(systems: Mapping[str, Scored], synthetic: bool) -> Figure:
    """The first system's operating point is marked."""
    figure, axes = _square("ROC curve", "1 − specificity", "Sensitivity", synthetic, diagonal=True)
    for (name, scored), colour in zip(systems.items(), COLOURS, strict=False):
        curves, metrics = scored.curves(), scored.metrics()
        label = f"{name} ({metrics['auc']:.2f})"
        axes.plot(curves["false_positive_rate"], curves["sensitivity"], color=colour, label=label)
        if colour == COLOURS[0]:
            axes.plot(1 - metrics["specificity"], metrics["sensitivity"], "o", color=colour)
    axes.legend(loc="lower right", frameon=False, fontsize=8.5)
    return figure


def precision_recall(scored: Scored, synthetic: bool) -> Figure:
    figure, axes = _square("Precision and recall", "Recall", "Precision", synthetic)
    curves = scored.curves()
    axes.step(curves["sensitivity"], curves["precision"], color=COLOURS[0])
    axes.axhline(curves["precision"][-1], color="0.7", linestyle=":")
    return figure


def calibration(curve: Sequence[CalibrationPoint], synthetic: bool) -> Figure:
    figure, axes = _square("Calibration", "Predicted probability", "Observed share", synthetic, diagonal=True)
    axes.plot([point.predicted for point in curve], [point.observed for point in curve], "o-", color=COLOURS[0])
    return figure


def forest(aucs: Mapping[str, Estimate], confounds: Sequence[str], synthetic: bool) -> Figure:
    """Each AUC with its interval. The first is the model's."""
    height = 0.9 + 0.28 * len(aucs)
    figure = Figure((8, height))
    axes = figure.add_axes((0.36, 0.55 / height, 0.61, 1 - 0.65 / height), xlabel=_marked("AUC", synthetic))
    for row, (name, auc) in enumerate(aucs.items()):
        colour = COLOURS[0 if row == 0 else 1 if name in confounds else 2]
        axes.plot([auc.low, auc.high], [row, row], color=colour, linewidth=2)
        axes.plot(auc.value, row, "o", color=colour)
    axes.axvline(0.5, color="0.7", linestyle=":")
    axes.axvline(next(iter(aucs.values())).value, color=COLOURS[0], linewidth=0.6, alpha=0.5)
    axes.set_yticks(range(len(aucs)), list(aucs))
    axes.set_ylim(len(aucs) - 0.5, -0.5)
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
        axes.set(title=_marked(name, synthetic), xlabel="Seconds", yticks=range(1, len(mfcc), 3))
    panels[0, 0].set_ylabel("MFCC")
    return figure


def sweep(jobs: Sequence[Mapping[str, Any]], synthetic: bool) -> Figure:
    """Score and time against hidden size, a line for each chunk size. Jobs that share both are averaged."""
    figure = Figure((9, 3.8))
    panels = figure.subplots(1, 2, gridspec_kw={"bottom": 0.15, "left": 0.09, "right": 0.98, "wspace": 0.28})
    sizes = sorted({job["hidden"] for job in jobs})
    titles = {"training_score": "Training-side AUC", "learning_seconds": "Seconds to learn"}
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for chunk_size in sorted({job["chunk_size"] for job in jobs}):
            cells = {s: [j[key] for j in jobs if (j["hidden"], j["chunk_size"]) == (s, chunk_size)] for s in sizes}
            points = {size: np.mean(values) for size, values in cells.items() if values}
            axes.plot(list(points), list(points.values()), "o-", label=str(chunk_size))
        axes.set(title=_marked(title, synthetic), xlabel="Hidden units", xscale="log")
        axes.set_xticks(sizes, map(str, sizes))
        axes.minorticks_off()
    panels[1].legend(title="Chunk size", frameon=False)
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
    with rc_context({"svg.hashsalt": "mvpd"}):
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()


def as_png(figure: Figure, dpi: int = 100) -> bytes:
    content = io.BytesIO()
    figure.set_dpi(dpi)
    FigureCanvasAgg(figure).print_png(content, pil_kwargs={"compress_level": 3})
    return content.getvalue()


def _square(title: str, x: str, y: str, synthetic: bool, diagonal: bool = False) -> tuple[Figure, Axes]:
    figure = Figure((3.8, 3.8))
    axes = figure.add_axes((0.17, 0.14, 0.78, 0.77), xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axes.set_title(_marked(title, synthetic), y=1.0, size=11)
    if diagonal:
        axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    return figure, axes


def _marked(title: str, synthetic: bool) -> str:
    return f"{title} (synthetic)" if synthetic else title
