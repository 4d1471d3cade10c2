"""A vowel model from checked waveforms to its outputs, as one graph of tensor operations."""

from torch import Tensor, nn

from mvpd_torch.nn.heads import NumberHead, SeveralClassHead
from mvpd_torch.nn.model import Model


class Graph(nn.Module):
    """The features, the network and the head. No value is read back, so it can be compiled and exported.

    It has no quality gate: each waveform must be one trimmed take of the model's held sound.
    """

    def __init__(self, features: nn.Module, model: Model) -> None:
        super().__init__()
        self.features, (self.scorer,), self.head = features, model.branches.values(), model.head

    def forward(
        self, waveforms: Tensor, lengths: Tensor | None = None, sample_rate: int | None = None
    ) -> dict[str, Tensor]:
        """Takes what `Features` takes. Every output has the batch as its first axis."""
        features = self.features(waveforms, lengths, sample_rate)
        answers = self.head(self.scorer.network(self.scorer.inputs(features))[:, None])
        distance = self.scorer.familiarity(features)
        unfamiliar = ~(distance <= self.scorer.familiarity.caution_limit)  # NaN is unfamiliar too
        name, main, others = self._named(answers)
        return {name: main, "unfamiliar": unfamiliar, **others, "distance": distance}

    def _named(self, answers: Tensor) -> tuple[str, Tensor, dict[str, Tensor]]:
        """The main output with its name, and the others, as a `Prediction` names them. A label is a class index."""
        decisions = self.head.decide(answers)
        if isinstance(self.head, NumberHead):
            return "value", decisions, {"interval": answers[:, 1:]}
        if isinstance(self.head, SeveralClassHead):
            chosen = answers.gather(1, decisions[:, None])[:, 0]
            return "probability", chosen, {"label": decisions, "probabilities": answers}
        return "probability", answers, {"label": decisions}
