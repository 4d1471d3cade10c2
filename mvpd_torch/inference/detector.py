"""From files, bytes or waveforms to predictions."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from mvpd_torch.audio import Audio, Source
from mvpd_torch.config import SPEECH
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.extractor import Extractor, Recipe, model_recipes
from mvpd_torch.dataset.reader import Reader, Request
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.inference.judging import judge
from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.inference.waveforms import as_audio
from mvpd_torch.nn.graph import Graph
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import Omission, Reason, Refusal
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.runs.ledger import private_details
from mvpd_torch.runs.model_file import MODEL, unpack_model, write_model
from mvpd_torch.runs.run_folder import newest
from mvpd_torch.tensor_file import checksum, read_tensors


class Detector(nn.Module):
    """A trained model, from recordings to results. Get one from `load`.

    It applies the quality gate and computes the features with the settings that it was trained with. `card` gives its
    task, classes and held-out figures.
    """

    def __init__(
        self, model: Model, card: ModelCard, learned: frozenset[str] = frozenset(), encoder: str | None = None
    ) -> None:
        super().__init__()
        self.model, self.card, self._learned = model, card, learned
        recipes, kind = model_recipes(card.features.with_encoder_at(encoder), card.kinds), card.kinds[0]
        if kind != SPEECH and "measures" not in card.features.families:
            recipes.append(Recipe("voice measures", kind, replace(recipes[0].features, families=["measures"])))
        self._extractors = [Extractor(recipe).to(model.device) for recipe in recipes]
        self.extractors = nn.ModuleList(self._extractors)
        measured = [e for e in self._extractors if e.recipe.kind == kind and "measures" in e.recipe.features.families]
        self._measures = (measured[0].recipe.name, measured[0].features.names) if measured else None

    @property
    def features(self) -> nn.Module:
        """The module that gives the first branch's features: the vowel's, if the model has one."""
        return self._extractors[0].features

    def graph(self) -> Graph:
        """All that follows the gate, as a module for `torch.export` and `torch.compile`. It shares these weights."""
        if self.card.kinds == [SPEECH] or len(self.card.kinds) > 1:
            raise MvpdError(
                f"only a model of one held vowel can be exported, and this one learned from "
                f"{' and '.join(self.card.kinds)} recordings; train one with 'data.kinds=[a]'"
            )
        return Graph(self.features, self.model)

    @property
    def threshold(self) -> float:
        """With two classes, the lowest probability that gets the positive label. Otherwise NaN."""
        return self.model.head.decision_threshold

    def forward(self, waveforms: Tensor, sample_rate: int, lengths: Tensor | None = None) -> Tensor:
        """The positive class's probability: (batch,), or a scalar for a waveform with no batch axis.

        A model of a number gives that instead, and one of several classes gives the probability of each, along a last
        axis in the order of `card.task.classes`.

        Takes what `assess` takes. A refusal raises RefusedError, and a caution is a warning.
        """
        predictions = self.assess(waveforms, sample_rate, lengths)
        for index, prediction in enumerate(predictions):
            if refusal := prediction.refusal:
                raise RefusedError(Refusal(refusal.kind), f"{refusal.detail} (waveform {index})")
            if prediction.cautions:
                warnings.warn(f"waveform {index}: {'; '.join(prediction.reasons)}", stacklevel=4)
        answers = self.model.head.slopes.new_tensor([self._answer(prediction) for prediction in predictions])
        return answers[0] if np.ndim(waveforms) == 1 else answers

    def _answer(self, prediction: Prediction) -> list[float] | float | None:
        if len(classes := self.card.task.classes) > 2:
            return [prediction.probabilities[name] for name in classes]
        return prediction.probability if prediction.value is None else prediction.value

    def assess(
        self, waveforms: Tensor, sample_rate: int, lengths: Tensor | None = None, channel: int | None = None
    ) -> list[Prediction]:
        """A prediction for each waveform, refusals included.

        Args:
            waveforms: (time,), (batch, time) or (batch, channels, time); floats or integer PCM.
            sample_rate: of the waveforms, in Hz. It has no default, since a wrong one would change the result unseen.
            lengths: (batch,), the number of samples before each waveform's padding.
            channel: the microphone's, counted from 1. By default the gate finds it.
        """
        return self.score(
            [self.requests([audio]) for audio in as_audio(waveforms, sample_rate, lengths)], Reader(channel)
        )

    def predict(self, paths: Source | Iterable[Source], channel: int | None = None) -> list[Prediction]:
        """Score each file by itself.

        Args:
            paths: one audio file or several, each given by its path or as its bytes.
            channel: the microphone's channel, counted from 1. By default the quality gate finds it.

        Returns:
            A `Prediction` for each file, in order. A file that cannot be scored gets one with a `refusal`.
        """
        return self.score([self.requests([source]) for source in _several(paths)], Reader(channel))

    def predict_visit(self, paths: Source | Iterable[Source], channel: int | None = None) -> Prediction:
        """One `Prediction` for all the recordings of one visit. It takes the arguments of `predict`."""
        return self.score([self.requests(_several(paths))], Reader(channel))[0]

    def requests(self, sources: Sequence[Source | Audio]) -> list[Request]:
        """For recordings whose kind nobody has stated: each is searched for the model's held sound, and for speech."""
        kinds = self.card.kinds
        searched = [kind for kind in kinds if kind != SPEECH][:1] + [kind for kind in kinds if kind == SPEECH]
        return [Request(source, kind) for source in sources for kind in searched]

    def score(self, visits: Sequence[Sequence[Request]], reader: Reader) -> list[Prediction]:
        """A prediction for each visit. Recordings of a kind that the model does not use are not read."""
        kinds = self.card.kinds
        readings = iter(reader.read([r for visit in visits for r in visit if r.kind in kinds], self._extractors))

        def entry(request: Request, number: int) -> Entry:
            source, kind = request.source, request.kind
            name = f"recording {number + 1}" if isinstance(source, bytes | Audio) else os.fspath(source)
            if kind in kinds:
                return Entry(Recording(name, name, "", kind=kind), next(readings))
            unused = Reason(Omission.UNUSED_KIND, f"the model needs a recording of the kind {' or '.join(kinds)}")
            return Entry(Recording(name, name, "", kind=kind, ruled_out=unused))

        entries = []
        for visit in visits:
            numbers = {key: n for n, key in enumerate(dict.fromkeys(id(request.source) for request in visit))}
            entries.append([entry(request, numbers[id(request.source)]) for request in visit])
        return judge(entries, self.model, self.card, self._measures, self._learned)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `load` and `mvpd predict` open."""
        write_model(Path(path), self.model, self.card)


def load(path: str | os.PathLike[str], encoder: str | os.PathLike[str] | None = None) -> Detector:
    """Open a trained model.

    Args:
        path: a `model.safetensors`, or the run folder that holds it.
        encoder: for a model of `features=whisper`, the folder or Hugging Face name of its Whisper, if that has moved.

    Returns:
        The `Detector`, on the CPU.
    """
    file = Path(path).expanduser()
    file = file / MODEL if file.is_dir() else file
    contents = read_tensors(newest(file), "model")
    learned, own_encoder = private_details(file.parent, checksum(contents.arrays, {}))
    return Detector(*unpack_model(contents), learned, os.fspath(encoder) if encoder else own_encoder).eval()


def _several(sources: Source | Iterable[Source]) -> list[Source]:
    return [sources] if isinstance(sources, str | bytes | os.PathLike) else list(sources)
