"""Learning which text was spoken, and finding the speech that is of another."""

from collections.abc import Sequence

import numpy as np
import torch

from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.extractor import SKETCH
from mvpd_torch.dataset.visits import Visit
from mvpd_torch.nn.known_text import KnownText
from mvpd_torch.reasons import Reason, Refusal

OTHER_TEXT = Reason(
    Refusal.OTHER_TEXT,
    "these are not the words that the model learned, or they are too unclear to recognise, and other words would "
    "change the result; record the model's own text, or calibrate it for this one",
)


def known_text(visits: Sequence[Visit]) -> KnownText | None:
    """None if no speech of theirs has a sketch. The order of the visits changes nothing."""
    spoken = [(entry, visit.person) for visit in visits for entry in visit.entries if SKETCH in entry.reading.features]
    if not spoken:
        return None
    spoken.sort(key=lambda pair: pair[0].reading.digest)
    numbers = {person: number for number, person in enumerate(dict.fromkeys(person for _, person in spoken))}
    text = KnownText()
    text.fit(_sketches([entry for entry, _ in spoken]), torch.tensor([numbers[person] for _, person in spoken]))
    return text


def of_another_text(entries: Sequence[Entry], text: KnownText | None) -> list[Entry]:
    spoken = [entry for entry in entries if SKETCH in entry.reading.features]
    if not (text and spoken):
        return []
    return [entry for entry, rejected in zip(spoken, text.rejects(_sketches(spoken)), strict=True) if rejected]


def _sketches(entries: Sequence[Entry]) -> torch.Tensor:
    return torch.from_numpy(np.concatenate([entry.reading.features[SKETCH] for entry in entries]))
