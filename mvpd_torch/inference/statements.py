"""What a result must say beside its answer: why a verdict is withheld, the cautions, and the notes."""

from collections.abc import Sequence

from mvpd_torch.audio import AudioProperties
from mvpd_torch.config import SPEECH, USUAL_RATE, VOWEL
from mvpd_torch.corpus.recording import Recording
from mvpd_torch.corpus.traits import stage_of_life
from mvpd_torch.inference.fates import Outcome
from mvpd_torch.reasons import Caution, Reason, Refusal, Withholding
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.tasks.task import Answer

LENGTH_RATIO = 3  # no speaker reads the same text this much more slowly or quickly than usual
SYNTHETIC = Reason("synthetic model", "trained on generated voices, so it says nothing about real people")
ALREADY_LEARNED = Reason("already learned", "the model learned this very recording, so the result is no test of it")
NO_MODEL = Reason(Withholding.NO_MODEL, "a visit gets a verdict once a model is trained")


def why_withheld(person: Recording, card: ModelCard | None) -> Reason | None:
    if not card or card.withheld:
        return card.withheld if card else NO_MODEL
    if (stage := stage_of_life(person.age)) in card.stages_of_life:
        return None
    unknown = ", and this person's age is not given" if person.age is None else ""
    detail = f"the model is not known to have learned enough {stage}, whose voices differ from those it knows{unknown}"
    return Reason(Withholding.OTHER_AGE, detail)


def recording_cautions(outcome: Outcome, card: ModelCard | None, microphones: Sequence[str]) -> list[Reason]:
    """For a recording that the gate accepted. `microphones` are the usual ones."""
    properties, device = outcome.entry.reading.properties, outcome.entry.recording.device
    assert properties
    cautions = properties.cautions + ([] if card else _for_a_first_model(properties))
    if card and properties.lossy and not card.lossy:
        cautions.append(Reason(Caution.LOSSY, "the model learned from few compressed recordings or none"))
    if device and microphones and device not in microphones:
        whose = "the model learned from" if card else "the clinic usually records with"
        detail = f"it was recorded with {device}, but {whose} {' and '.join(microphones)}"
        cautions.append(Reason(Caution.OTHER_MICROPHONE, detail))
    return cautions


def answer_cautions(answer: Answer, card: ModelCard) -> list[Reason]:
    if not answer.beyond:
        return []
    detail = f"the {card.task.name} is {answer.value:g} {answer.beyond}, and the model has learned no such values"
    return [Reason(Caution.BEYOND_THE_RANGE, detail)]


def verdict_notes(answer: Answer, person: Recording, follows: list[str], missing_kinds: list[str]) -> list[Reason]:
    """`follows` names what the model's decision allows for."""
    notes = []
    if missing_kinds:
        names = {VOWEL: "the held /a/", SPEECH: "speech"}
        lacking = " and ".join(names.get(kind, f"the kind {kind}") for kind in missing_kinds)
        notes.append(Reason("incomplete visit", f"without {lacking}, the result is less reliable than usual"))
    known = [trait for trait in follows if getattr(person, trait) is not None]
    if known and answer.threshold is not None:
        notes.append(Reason("own threshold", f"for this {' and '.join(known)}, it is {answer.threshold:.3f}"))
    if follows and follows[0] not in known:
        detail = f"this model hears {follows[0]} as well as the voice, and can allow for it only if it is given"
        notes.append(Reason(f"{follows[0]} not given", detail))
    return notes


def own_text(card: ModelCard) -> Reason:
    return Reason("the model's text", f"“{card.text}”")


def assumed_text(card: ModelCard) -> Reason:
    """For a model without an encoder."""
    learned = (
        f"“{card.text}”" if card.text else f"the text that it learned, which lasts about {card.speech_seconds:g} s"
    )
    return Reason("text assumed", f"this model cannot tell what was said, and its result holds only for {learned}")


def length_cautions(outcome: Outcome, card: ModelCard) -> list[Reason]:
    """Without an encoder, only its length can give another text away."""
    seconds, usual = outcome.entry.speech_seconds, card.speech_seconds
    if not (seconds and usual) or 1 / LENGTH_RATIO <= seconds / usual <= LENGTH_RATIO:
        return []
    advice = "other words or another language can change the result, so record the text that the model learned"
    return [Reason(Caution.OTHER_TEXT, f"the model learned speech of about {usual:g} s, unlike this; {advice}")]


def _for_a_first_model(properties: AudioProperties) -> list[Reason]:
    """What a recording would cost a model that is yet to be trained."""
    narrow = f"it holds sound only up to {properties.source_rate // 2} Hz, so the whole model would be limited to that"
    costs = {
        Reason(Refusal.TOO_NARROW, f"{narrow}; use a wired microphone"): properties.source_rate < USUAL_RATE,
        Reason(Caution.LOSSY, "it is compressed; record on this page, or as WAV or FLAC"): properties.lossy,
    }
    return [reason for reason, applies in costs.items() if applies]
