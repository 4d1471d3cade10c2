"""`features`: the voice measures and the model's inputs, of one recording or as a table of a whole corpus."""

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from torch import Tensor

from mvpd_torch.audio import Audio, Source
from mvpd_torch.config import SPEECH, VOWEL, Config, DataConfig, FeatureConfig
from mvpd_torch.corpus.opening import read_corpus
from mvpd_torch.corpus.recording import Corpus, Recording
from mvpd_torch.corpus.sources.mvpd import read_mvpd
from mvpd_torch.corpus.sources.svd import svd_tables
from mvpd_torch.corpus.sources.synthetic import MARKER
from mvpd_torch.corpus.sources.voiced import voiced_headers
from mvpd_torch.corpus.tables.cells import read_kind
from mvpd_torch.dataset import measures
from mvpd_torch.dataset.bandwidth import read_over_one_band
from mvpd_torch.dataset.clips import Request
from mvpd_torch.dataset.consent import objections
from mvpd_torch.dataset.entry import Entry, Reading
from mvpd_torch.dataset.extractor import Extractor, Recipe, model_recipes, pick_device, with_encoder_recorded
from mvpd_torch.dataset.loading import build, requests_for
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.dataset.voices import disagreement
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.files import candidate_files, csv_text, write_atomically
from mvpd_torch.inference.waveforms import as_audio
from mvpd_torch.nn.features import MEASURES
from mvpd_torch.reasons import Omission, Reason, Refusal

SYNTHETIC = Reason("synthetic", "a generated voice, which says nothing about real people")
_UNITS = {"Hz": "hz", "dB": "db", "%": "percent"}


@dataclass(frozen=True)
class RecordingFeatures:
    """What was measured in one recording. With several takes, each value is their mean.

    Attributes:
        measures: `f0_hz`, `cpp_db`, `hnr_db`, `jitter_percent` and `shimmer_percent`. Speech has none, and a voice
            without a clear period lacks those that need one.
        features: what a model is given, before it is standardised, by name.
        takes: how many held sounds were found in the recording. Speech counts as one.
        band_hz: the highest frequency that was analysed. Compare values only within one band.
        cautions: why the values deserve less trust.
        refusal: why there are no values. Only a corpus's table has such rows.
    """

    measures: dict[str, float] = field(default_factory=dict)
    features: dict[str, float] = field(default_factory=dict, repr=False)
    takes: int = 0
    band_hz: float | None = None
    cautions: list[Reason] = field(default_factory=list)
    refusal: Reason | None = None


def extract_features(
    recording: Source | Tensor | np.ndarray,
    sample_rate: int | None = None,
    *,
    kind: str = VOWEL,
    channel: int | None = None,
    config: FeatureConfig | None = None,
    device: str = "cpu",
) -> RecordingFeatures:
    """Measure one recording, after the same quality gate, trimming and resampling as in training.

    Args:
        recording: a file's path, its bytes, or a waveform (time,) or (channels, time) of floats or integer PCM.
        sample_rate: a waveform's, in Hz. A file states its own.
        kind: `a`, `speech`, or the name of another held sound.
        channel: the microphone's, counted from 1. By default the gate finds it.
        config: the feature families and their settings, by default `FeatureConfig()`.
        device: `cpu`, `cuda` or `auto`.

    Returns:
        The clinical measures, each with its unit in its name, and the features that a model would be given.

    Raises:
        RefusedError: if the gate refuses the recording. Its `reason` gives the cause and the remedy.
    """
    config, request = config or FeatureConfig(), Request(_source(recording, sample_rate), read_kind(kind))
    (found,) = _measure([request], config, channel, device)
    if found.refusal:
        raise RefusedError(Refusal(found.refusal.kind), found.refusal.detail)
    if found.band_hz != config.band:
        warnings.warn(
            f"the recording holds nothing above {found.band_hz:g} Hz, so its values cannot be compared with those of "
            f"wider recordings; give them all one FeatureConfig(sample_rate=...)",
            stacklevel=2,
        )
    return found


def write_feature_table(out: Path, config: Config) -> list[RecordingFeatures]:
    """Write a row for each recording of `config.data`, with all over one band, as in training."""
    if out.exists():
        raise MvpdError(f"--out {out} already exists; name a new file")
    corpus = _corpus(config.data)
    rows = [
        replace(row, ruled_out=row.ruled_out or objection)
        for row, objection in zip(corpus.recordings, objections(corpus.recordings), strict=True)
        if not (row.ruled_out and row.ruled_out.kind == Omission.UNUSED_KIND)
    ]
    measured = iter(_measure(requests_for(rows), config.features, config.data.channel, config.trainer.accelerator))
    results = [RecordingFeatures(refusal=row.ruled_out) if row.ruled_out else next(measured) for row in rows]
    if all(found.refusal for found in results):
        raise MvpdError(f"no recording of {config.data.root} can be measured ({rows[0].path}: {results[0].refusal})")
    write_atomically(out, _table(rows, results, [SYNTHETIC] if corpus.synthetic else []))
    return results


def _source(recording: Source | Tensor | np.ndarray, sample_rate: int | None) -> Source | Audio:
    if isinstance(recording, str | bytes | os.PathLike):
        if sample_rate is not None:
            raise MvpdError("a file states its own sample rate; give sample_rate only with a waveform")
        return recording
    if sample_rate is None:
        raise MvpdError("a waveform needs its sample_rate, since a wrong guess would change the values unseen")
    waveform = recording if isinstance(recording, Tensor) else np.asarray(recording)
    if waveform.ndim not in (1, 2):
        raise MvpdError(f"a waveform has the shape (time,) or (channels, time), not {tuple(waveform.shape)}")
    return as_audio(waveform[None], sample_rate, None)[0]  # type: ignore[arg-type]


def _corpus(data: DataConfig) -> Corpus:
    """As for training, except that the files of a folder may have any names. Such files have no speaker."""
    root = Path(data.root or "").expanduser()
    is_folder = data.root and data.source == "auto" and not data.audio and root.is_dir()
    if not is_folder or svd_tables(root) or voiced_headers(root):
        return read_corpus(data, diagnoses="ignored")
    try:
        named = {row.location: row for row in read_mvpd(root).recordings if row.speaker}
    except MvpdError:
        named = {}
    files, kinds = candidate_files(root), [read_kind(str(kind)) for kind in data.kinds or [VOWEL]]
    if not files:
        raise MvpdError(f"{root} holds no recording")
    rows = []
    for file in files:
        plain = Recording(file.relative_to(root).as_posix(), str(file.absolute()), "")
        known = named.get(plain.location)
        rows += [replace(known or plain, kind=kind) for kind in kinds if not known or known.kind == kind]
    if not rows:
        raise MvpdError(f"{root} holds no recording of the kind {' or '.join(kinds)}; set data.kinds")
    return Corpus(rows, frozenset(), synthetic=any((file.parent / MARKER).exists() for file in files))


def _measure(
    requests: Sequence[Request], config: FeatureConfig, channel: int | None, device: str
) -> list[RecordingFeatures]:
    kinds = sorted({request.kind for request in requests})

    def extractors_for(features: FeatureConfig) -> list[Extractor]:
        return build(_recipes(features, kinds), pick_device(device, "--device "))

    everyone = [True] * len(requests)
    found = read_over_one_band(
        requests, Reader(channel), with_encoder_recorded(config, kinds), extractors_for, everyone
    )
    return [_values(reading, found.extractors, found.features) for reading in found.readings]


def _recipes(config: FeatureConfig, kinds: Sequence[str]) -> list[Recipe]:
    return model_recipes(config, kinds) + [measures.measure_recipe(config, kind) for kind in kinds if kind != SPEECH]


def _values(reading: Reading, extractors: Sequence[Extractor], config: FeatureConfig) -> RecordingFeatures:
    if reading.refusal or not reading.properties:
        return RecordingFeatures(refusal=reading.refusal)
    if several_voices := disagreement([Entry(Recording("this recording", "", ""), reading)]):
        return RecordingFeatures(refusal=several_voices)
    features: dict[str, float] = {}
    for extractor in extractors:
        recipe = extractor.recipe
        if recipe.name in reading.features and recipe.name != measures.NAME:
            prefix = "speech_" if recipe.kind == SPEECH else ""
            means = reading.features[recipe.name][:, 0].mean(0).tolist()
            features |= {
                _column(prefix + name): mean for name, mean in zip(extractor.features.names, means, strict=True)
            }
    found = measures.mean_measures(measures.measure_rows(reading))
    with_units = {f"{name}_{_UNITS[MEASURES[f'measures.{name}'].unit]}": value for name, value in found.items()}
    return RecordingFeatures(with_units, features, len(reading.fingerprints), config.band, reading.properties.cautions)


def _column(name: str) -> str:
    """A name that R and SPSS take as it is."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _table(rows: Sequence[Recording], results: Sequence[RecordingFeatures], notes: list[Reason]) -> str:
    held_first = sorted(results, key=lambda found: -len(found.measures))
    names = list(dict.fromkeys(name for found in held_first for name in (*found.measures, *found.features)))
    lines = []
    for row, found in zip(rows, results, strict=True):
        values = found.measures | found.features
        cells = (float(f"{values[name]:.7g}") if name in values else None for name in names)
        lacking = "excluded" if row.ruled_out else "refused"
        status = lacking if found.refusal else "caution" if found.cautions else "measured"
        reason = "; ".join(map(str, [found.refusal] if found.refusal else found.cautions + notes))
        lines.append([row.name, row.speaker, status, *cells, row.kind, row.visit, found.takes, found.band_hz, reason])
    return csv_text(["path", "speaker", "status", *names, "kind", "visit", "takes", "band_hz", "reason"], lines)
