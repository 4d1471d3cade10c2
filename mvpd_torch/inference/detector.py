"""From files, bytes or waveforms to predictions."""

import math
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from mvpd_torch.audio import Source
from mvpd_torch.config import SPEECH, VOWEL
from mvpd_torch.dataset.extractor import Extractor, model_recipes
from mvpd_torch.dataset.measures import measure_recipe
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.errors import MvpdError, RefusedError
from mvpd_torch.inference.judging import Judge
from mvpd_torch.inference.prediction import Prediction
from mvpd_torch.inference.visit_request import VisitRequest
from mvpd_torch.inference.waveforms import as_audio
from mvpd_torch.nn.graph import Graph
from mvpd_torch.nn.model import Model
from mvpd_torch.reasons import Refusal
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.runs.ledger import PrivateDetails, private_details
from mvpd_torch.runs.migrations import with_its_runs_figures
from mvpd_torch.runs.model_file import MODEL, unpack_model, write_model
from mvpd_torch.runs.run_folder import newest
from mvpd_torch.tensor_file import checksum, read_tensors


class Detector(nn.Module):
    """A trained model, from recordings to results. Get one from `load`.

    It applies the quality gate and computes the features with the settings that it was trained with. `card` gives its
    task, classes and held-out figures.
    """

    def __init__(self, model: Model, card: ModelCard, private: PrivateDetails | None = None) -> None:
        super().__init__()
        self.model = model
        self.card = card
        self._private = private or PrivateDetails()
        features = card.features.with_encoder_at(self._private.encoder)
        held = next((kind for kind in card.kinds if kind != SPEECH), VOWEL)
        recipes = [*model_recipes(features, card.kinds), measure_recipe(features, held)]
        self.extractors_in_use = [Extractor(recipe).to(model.device) for recipe in recipes]
        self.extractors = nn.ModuleList(self.extractors_in_use)

    @property
    def judge(self) -> Judge:
        """Gives the results of visits that `extractors_in_use` have read."""
        return Judge(self.model, self.card, self._private)

    @property
    def features(self) -> nn.Module:
        """The module that gives the first branch's features: the vowel's, if the model has one."""
        return self.extractors_in_use[0].features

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
        """With two classes, the lowest probability that gets the positive label. Otherwise NaN.

        It holds where age and sex are unknown. A `Prediction` has the person's own.
        """
        return self.model.head.decision_threshold

    def forward(self, waveforms: Tensor, sample_rate: int, lengths: Tensor | None = None) -> Tensor:
        """The positive class's probability: (batch,), or a scalar for a waveform with no batch axis.

        A model of a number gives that instead, and one of several classes gives the probability of each, along a last
        axis in the order of `card.task.classes`.

        Takes what `assess` takes. A refusal raises RefusedError, and a caution is a warning. So is a
        withheld verdict, which leaves the probabilities, and makes a number NaN.
        """
        predictions = self.assess(waveforms, sample_rate, lengths)
        for index, prediction in enumerate(predictions):
            if refusal := prediction.refusal:
                raise RefusedError(Refusal(refusal.kind), f"{refusal.detail} (waveform {index})")
            if prediction.cautions or prediction.withheld:
                warnings.warn(f"waveform {index}: {'; '.join(prediction.reasons)}", stacklevel=4)
        answers = self.model.head.slopes.new_tensor([self._answer(prediction) for prediction in predictions])
        return answers[0] if np.ndim(waveforms) == 1 else answers

    def _answer(self, prediction: Prediction) -> list[float] | float:
        if len(classes := self.card.task.classes) > 2:
            return [prediction.probabilities[name] for name in classes]
        answer = prediction.probability if prediction.value is None else prediction.value
        return math.nan if answer is None else answer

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
        visits = [
            VisitRequest.unlisted([audio], self.card.kinds) for audio in as_audio(waveforms, sample_rate, lengths)
        ]
        return self.score(visits, Reader(channel))

    def predict(
        self,
        paths: Source | Iterable[Source],
        channel: int | None = None,
        *,
        age: float | None = None,
        sex: str | None = None,
    ) -> list[Prediction]:
        """Score each file by itself.

        Args:
            paths: one audio file or several, each given by its path or as its bytes.
            channel: the microphone's channel, counted from 1. By default the quality gate finds it.
            age: the speaker's, in years. The threshold may follow it, and a model of adults judges no child.
            sex: the speaker's, "f" or "m".

        Returns:
            A `Prediction` for each file, in order. A file that cannot be scored gets one with a `refusal`.
        """
        visits = [VisitRequest.unlisted([source], self.card.kinds, age, sex) for source in _several(paths)]
        return self.score(visits, Reader(channel))

    def predict_visit(
        self,
        paths: Source | Iterable[Source],
        channel: int | None = None,
        *,
        age: float | None = None,
        sex: str | None = None,
    ) -> Prediction:
        """One `Prediction` for all the recordings of one visit. It takes the arguments of `predict`."""
        return self.score([VisitRequest.unlisted(_several(paths), self.card.kinds, age, sex)], Reader(channel))[0]

    def score(self, visits: Sequence[VisitRequest], reader: Reader) -> list[Prediction]:
        """A prediction for each visit."""
        requests = [request for visit in visits for request in visit.requests]
        return self.judge(visits, reader.read(requests, self.extractors_in_use))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `load` and `mvpd predict` open."""
        write_model(Path(path), self.model, self.card)


def load(path: str | os.PathLike[str], encoder: str | os.PathLike[str] | None = None) -> Detector:
    """Open a trained model.

    Args:
        path: a `model.safetensors`, or the run folder that holds it.
        encoder: for a model that hears speech, the folder or Hugging Face name of its Whisper, if that has moved.

    Returns:
        The `Detector`, on the CPU.
    """
    file = Path(path).expanduser()
    file = file / MODEL if file.is_dir() else file
    contents = with_its_runs_figures(read_tensors(newest(file), "model"), file.parent)
    model, card = unpack_model(contents)
    private = private_details(file.parent, checksum(contents.arrays, {}), card.task)
    private = replace(private, encoder=os.fspath(encoder)) if encoder else private
    return Detector(model, card, private).eval()


def _several(sources: Source | Iterable[Source]) -> list[Source]:
    return [sources] if isinstance(sources, str | bytes | os.PathLike) else list(sources)
