"""The result for one visit. Every front shows this, and decides nothing of its own."""

from dataclasses import dataclass, field
from enum import StrEnum

from mvpd_torch.audio import Audio, AudioProperties
from mvpd_torch.inference.trust import Reference, Trust
from mvpd_torch.reasons import Reason
from mvpd_torch.tasks.task import Answer


class Status(StrEnum):
    SCORED = "scored"
    CAUTION = "caution"
    WITHHELD = "withheld"
    REFUSED = "refused"


class Fate(StrEnum):
    USED = "used"
    REPEAT = "the same recording again"
    OTHER_KIND = "of a kind that the model does not use"
    UNFAMILIAR = "unlike what the model learned"
    OTHER_TEXT = "not the text that the model learned"
    DISPUTED = "not of one voice with the others"
    REFUSED = "refused by the quality gate"


@dataclass(frozen=True)
class Take:
    """One held sound, or the speech of one recording. A recording that the gate refused is one take too.

    Attributes:
        name: that of its recording.
        request: the place of its recording, as that kind, among those that were asked about.
        kind: what it was searched for.
        fate: whether the result rests on it.
        reasons: why it was not used, or else why it deserves less trust.
        spans: the seconds at which it starts and ends. Speech may have several pieces.
        answer: what the model says of this take alone, if it was used.
        measures: its own voice measures, as `Prediction` describes them.
        properties: those of its recording, unless the gate refused it.
        audio: the samples of its recording, if they were kept for a picture.
    """

    name: str
    request: int
    kind: str
    fate: Fate
    reasons: list[Reason]
    spans: list[tuple[float, float]] = field(default_factory=list)
    answer: Answer | None = None
    measures: dict[str, float] = field(default_factory=dict)
    properties: AudioProperties | None = field(default=None, repr=False)
    audio: Audio | None = field(default=None, repr=False, compare=False)

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)


@dataclass(frozen=True)
class Prediction(Answer):
    """A visit's result, or the reason why it has none.

    Attributes:
        label: the class that the model chooses.
        probability: from 0 to 1. With two classes it is that of the positive class, and with more that of `label`.
        probabilities: that of each class.
        threshold: with two classes, the lowest probability that gets the positive label at this age and sex.
        close_call: whether the probability is so near the threshold that another take could change the label.
        value: the answer of a model that estimates a number, which has no label or probability.
        interval: the range that holds the true number for 90% of visits. An end that the model cannot tell is infinite.
        beyond: "or more" or "or less" if `value` is the end of what the model learned, and otherwise empty.
        refusal: why the recordings give no result.
        withheld: why the evidence allows no verdict. `label` and `value` are then None, and the probabilities stay.
        cautions: why the result deserves less trust.
        notes: what else a reader should know, such as that the model is synthetic.
        measures: the vowel's `f0` in Hz, `cpp` and `hnr` in dB, and `jitter` and `shimmer` in percent.
        controls: the ranges of those measures among healthy people who are like this one.
        trust: how well the model did on people like this one, if there is a verdict.
        kinds: the kinds of recording that were used.
        missing_kinds: those that the model uses too, and the visit lacks.
        takes: each take with its fate, score and measures.
        rounds: the answers from the first take of every kind, from the second, and so on. They show how takes vary.
        recordings: the properties of each recording that was used, such as its format and where its takes lie.
    """

    refusal: Reason | None = None
    withheld: Reason | None = None
    cautions: list[Reason] = field(default_factory=list)
    notes: list[Reason] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    controls: Reference | None = field(default=None, repr=False)
    trust: Trust | None = field(default=None, repr=False)
    kinds: list[str] = field(default_factory=list)
    missing_kinds: list[str] = field(default_factory=list)
    takes: list[Take] = field(default_factory=list, repr=False, compare=False)
    rounds: list[Answer] = field(default_factory=list, repr=False)
    recordings: list[AudioProperties] = field(default_factory=list, repr=False)

    @property
    def status(self) -> Status:
        if self.refusal:
            return Status.REFUSED
        return Status.WITHHELD if self.withheld else Status.CAUTION if self.cautions else Status.SCORED

    @property
    def has_verdict(self) -> bool:
        return not (self.refusal or self.withheld)

    @property
    def reasons(self) -> list[str]:
        """The refusal, or else why the verdict is withheld, the cautions and the notes, as text."""
        found = [self.refusal] if self.refusal else [self.withheld, *self.cautions, *self.notes]
        return [str(reason) for reason in found if reason]
