"""The answer for one visit."""

from dataclasses import dataclass, field
from enum import StrEnum

from mvpd_torch.audio import AudioProperties
from mvpd_torch.reasons import Reason
from mvpd_torch.tasks.task import Answer

SYNTHETIC = Reason("synthetic model", "trained on generated voices, so it says nothing about real people")
ALREADY_LEARNED = Reason("already learned", "the model learned this very recording, so the result is no test of it")


class Status(StrEnum):
    SCORED = "scored"
    CAUTION = "caution"
    REFUSED = "refused"


@dataclass(frozen=True)
class Prediction(Answer):
    """A visit's result, or the reason why it has none.

    Attributes:
        label: the class that the model chooses.
        probability: from 0 to 1. With two classes it is that of the positive class, and with more that of `label`.
        probabilities: that of each class.
        value: the answer of a model that estimates a number, which has no label or probability.
        interval: the range that holds the true number for 90% of visits.
        close_call: whether the probability is so near the threshold that another take could change the label.
        refusal: why there is no result.
        cautions: why the result deserves less trust.
        notes: what else a reader should know, such as that the model is synthetic.
        measures: the vowel's `f0` in Hz, `cpp` and `hnr` in dB, and `jitter` and `shimmer` in percent.
        recordings: the properties of each recording that was used, such as its format and where its takes lie.
    """

    refusal: Reason | None = None
    cautions: list[Reason] = field(default_factory=list)
    notes: list[Reason] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    recordings: list[AudioProperties] = field(default_factory=list, repr=False)

    @property
    def status(self) -> Status:
        return Status.REFUSED if self.refusal else Status.CAUTION if self.cautions else Status.SCORED

    @property
    def reasons(self) -> list[str]:
        """The refusal, or the cautions and then the notes, as text."""
        return [str(reason) for reason in ([self.refusal] if self.refusal else self.cautions + self.notes)]
