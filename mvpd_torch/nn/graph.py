"""A vowel model from checked waveforms to its outputs, as one graph of tensor operations."""

from torch import Tensor, nn

from mvpd_torch.nn.model import Model


class Graph(nn.Module):
    """The features, the network and the head. No value is read back, so it can be compiled and exported.

    It has no quality gate: each waveform must be one trimmed take of the model's held sound.
    """

    def __init__(self, features: nn.Module, model: Model) -> None:
        super().__init__()
        self.features, (self.scorer,), self.head = features, model.scorers, model.head

    def forward(
        self, waveforms: Tensor, lengths: Tensor | None = None, sample_rate: int | None = None
    ) -> dict[str, Tensor]:
        """Takes what `Features` takes. Every output has the batch as its first axis."""
        features = self.features(waveforms, lengths, sample_rate)
        answers = self.head(self.scorer.network(self.scorer.inputs(features))[:, None])
        distance = self.scorer.familiarity(features)
        unfamiliar = ~(distance <= self.scorer.familiarity.caution_limit)  # NaN is unfamiliar too
        return {
            "probability": answers,
            "unfamiliar": unfamiliar,
            "label": self.head.decide(answers),
            "distance": distance,
        }
