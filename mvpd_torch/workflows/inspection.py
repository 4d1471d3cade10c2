"""`inspect`: what a corpus holds, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from mvpd_torch.audio import AudioProperties
from mvpd_torch.cohort import copies
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.recording import Corpus, Exclusion, Recording
from mvpd_torch.corpus.sources import read_corpus
from mvpd_torch.evaluation.subgroups import TRAITS
from mvpd_torch.extraction import examine


@dataclass(frozen=True)
class Inspection:
    corpus: Corpus
    accepted: list[Recording]
    facts: list[AudioProperties]  # of the accepted recordings
    refused: list[Exclusion]

    def tallies(self) -> dict[str, dict[str, int]]:
        """How many accepted recordings have each value of each trait."""
        values = {"diagnosis": [recording.diagnosis for recording in self.accepted]}
        values |= {trait: list(map(describe, self.accepted)) for trait, describe in TRAITS.items()}
        values["sample rate"] = [
            f"{facts.rate} Hz" + f" (upsampled from {facts.source_rate})" * (facts.source_rate < facts.rate)
            for facts in self.facts
        ]
        values["format"] = ["lossy" if facts.lossy else "lossless" for facts in self.facts]
        return {trait: dict(sorted(Counter(found).items())) for trait, found in values.items()}

    def duplicates(self) -> list[tuple[Recording, Recording]]:
        return [(self.accepted[a], self.accepted[b]) for a, b in copies(self.facts)]


def inspect(data: DataConfig) -> Inspection:
    corpus = read_corpus(data)
    outcomes = examine([Path(recording.file) for recording in corpus.recordings], None, data.channel)
    pairs = list(zip(corpus.recordings, outcomes, strict=True))
    refused = [Exclusion.of(recording, item.refusal) for recording, item in pairs if item.refusal]
    facts = [item.facts for item in outcomes if item.facts]
    return Inspection(corpus, [recording for recording, item in pairs if item.facts], facts, refused)
