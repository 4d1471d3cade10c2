"""A trained model at work: from waveforms or files to probabilities."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mvpd_torch.audio import Audio, find_voice
from mvpd_torch.audio.decoding import to_float
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.extraction import Examined, add_features, examine
from mvpd_torch.nn.classifier import Classifier
from mvpd_torch.nn.features import Features
from mvpd_torch.storage.model_file import MODEL, ModelCard, read_model, write_model
from mvpd_torch.storage.run_folder import finish_pending_change

SYNTHETIC = "synthetic model: trained on generated voices, so it says nothing about real people"
SCORED_AT_ONCE = 1024


@dataclass(frozen=True)
class Prediction:
    status: str  # "scored", "caution" or "refused"
    label: str | None = None
    probability: float | None = None  # of the positive class
    reasons: list[str] = field(default_factory=list)


class Detector(nn.Module):
    """The quality gate, the features and the classifier, with the settings stored in the model alone."""

    def __init__(self, classifier: Classifier, card: ModelCard) -> None:
        super().__init__()
        self.card = card
        self.features = Features(card.features).to(classifier.mean.device)
        self.classifier = classifier

    @property
    def threshold(self) -> float:
        """A probability from this up gets the positive label."""
        return float(self.classifier.threshold)

    def forward(self, waveforms: Tensor, sample_rate: int, lengths: Tensor | None = None) -> Tensor:
        """The positive class's probability: (batch,), or a scalar for a waveform with no batch axis.

        Takes what `assess` takes. A refusal raises RefusedError, and a caution is a warning.
        """
        predictions = self.assess(waveforms, sample_rate, lengths)
        for index, prediction in enumerate(predictions):
            if prediction.status == "refused":
                raise MvpdError(f"{prediction.reasons[0]} (waveform {index})")
            if prediction.status == "caution":
                warnings.warn(f"waveform {index}: {'; '.join(prediction.reasons)}", stacklevel=4)
        probabilities = self.classifier.mean.new_tensor([prediction.probability for prediction in predictions])
        return probabilities[0] if np.ndim(waveforms) == 1 else probabilities

    def assess(
        self, waveforms: Tensor, sample_rate: int, lengths: Tensor | None = None, channel: int | None = None
    ) -> list[Prediction]:
        """A verdict for each waveform, refusals included.

        Args:
            waveforms: (time,), (batch, time) or (batch, channels, time); floats or integer PCM.
            sample_rate: theirs, in Hz. It has no default, since a wrong one would change the result unseen.
            lengths: (batch,) samples before each waveform's padding.
        """
        batch = _as_batch(waveforms)
        ends = [batch.shape[-1]] * len(batch) if lengths is None else torch.as_tensor(lengths).reshape(-1).tolist()
        if len(ends) != len(batch) or not all(isinstance(end, int) and 0 <= end <= batch.shape[-1] for end in ends):
            raise MvpdError(f"lengths needs {len(batch)} whole numbers of samples, none above {batch.shape[-1]}")
        outcomes = []
        for samples, end in zip(batch, ends, strict=True):
            try:
                voice = find_voice(Audio(to_float(samples[:, :end]), int(sample_rate)), channel)
                outcomes.append(Examined.of(voice, self.features))
            except RefusedError as refusal:
                outcomes.append(Examined(str(refusal)))
        add_features(outcomes, self.features)
        return self.judge(outcomes)

    def predict(self, paths: Iterable[str | PathLike[str]], channel: int | None = None) -> list[Prediction]:
        """A verdict for each file, refusals included."""
        files = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
        return self.judge(examine(files, self.features, channel))

    def judge(self, outcomes: list[Examined]) -> list[Prediction]:
        card, classifier = self.card, self.classifier
        rows = [item.features for item in outcomes if item.features is not None]
        tiles = torch.from_numpy(np.stack(rows)).split(SCORED_AT_ONCE) if rows else ()
        answers = (
            answer
            for tile in tiles
            for answer in zip(classifier(tile).tolist(), classifier.novelty(tile).tolist(), strict=True)
        )
        predictions = []
        for item in outcomes:
            if item.facts is None or item.features is None:
                predictions.append(Prediction("refused", reasons=[item.why_unusable(card.features.sample_rate)]))
                continue
            probability, novelty = next(answers)
            cautions = list(map(str, item.facts.cautions))
            if item.facts.lossy and not card.lossy:
                cautions.append("lossy: the model learned from uncompressed recordings only")
            if novelty > classifier.novelty_limit:
                cautions.append("unfamiliar: its features lie far outside the training data")
            label = card.positive if probability >= self.threshold else card.negative
            reasons = cautions + [SYNTHETIC] * card.synthetic
            predictions.append(Prediction("caution" if cautions else "scored", label, probability, reasons))
        return predictions

    def save(self, path: str | PathLike[str]) -> None:
        write_model(Path(path), self.classifier, self.card)


def load(path: str | PathLike[str]) -> Detector:
    """Open a `model.safetensors`, or the one in a run folder, on the CPU."""
    file = Path(path).expanduser()
    file = file / MODEL if file.is_dir() else file
    finish_pending_change(file.parent)
    return Detector(*read_model(file)).eval()


def _as_batch(waveforms: Tensor) -> np.ndarray:
    """(batch, channels, time)."""
    if isinstance(waveforms, Tensor):
        waveforms = (waveforms.float() if waveforms.is_floating_point() else waveforms).detach().cpu()
    samples = np.asarray(waveforms)
    if samples.dtype.kind not in "iuf" or not 1 <= samples.ndim <= 3:
        raise MvpdError(
            "waveforms must be real numbers shaped (time,), (batch, time) or (batch, channels, time), "
            f"not {samples.dtype} {samples.shape}"
        )
    if samples.ndim > 1 and samples.shape[-1] < samples.shape[-2] and samples.shape[-1] <= 8:
        raise MvpdError(f"waveforms has the shape {samples.shape}, but time must be the last axis")
    return samples if samples.ndim == 3 else np.atleast_2d(samples)[:, None]
