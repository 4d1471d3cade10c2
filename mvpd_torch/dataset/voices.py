"""A visit's takes must be of one voice. A therapist's demonstration would otherwise be averaged in with the patient."""

from collections import defaultdict
from collections.abc import Sequence

from mvpd_torch.audio.gate.one_voice import voice_groups
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.reasons import Reason, Refusal


def disagreement(entries: Sequence[Entry]) -> Reason | None:
    """Among the held sounds of one visit, each kind by itself. It names the takes of each voice."""
    by_kind = defaultdict(list)
    for entry in entries:
        spans = entry.take_spans
        for voiceprint, ((start, end), *_) in zip(entry.reading.voiceprints, spans, strict=False):
            place = f" at {start:.1f} to {end:.1f} s" if len(spans) > 1 else ""
            by_kind[entry.recording.kind].append((entry.recording.name + place, voiceprint))
    for takes in (takes for takes in by_kind.values() if len(takes) > 1):
        voices = defaultdict(list)
        for (name, _), group in zip(takes, voice_groups([voiceprint for _, voiceprint in takes]), strict=True):
            voices[group].append(name)
        if len(voices) > 1:
            sides = ", against ".join(" and ".join(names) for names in voices.values())
            return Reason(
                Refusal.SEVERAL_VOICES,
                f"these takes do not sound like one voice: {sides}. Leave out any that is not the patient's, such as "
                "a demonstration, or record again. If all are the patient's, keep those of their usual voice",
            )
    return None
