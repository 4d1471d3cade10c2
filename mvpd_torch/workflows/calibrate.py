"""`calibrate`: fit a model to another clinic's microphone, room, text and people, from its model file alone."""

from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path

from mvpd_torch.config import Config, DataConfig
from mvpd_torch.corpus.recording import Corpus
from mvpd_torch.dataset.admission import Rules
from mvpd_torch.dataset.cache import Cache
from mvpd_torch.dataset.dataset import Dataset
from mvpd_torch.dataset.entry import Entry
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.dataset.loading import entries_of, read_for_trained_task, requests_for, require_most_of_each_class
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.card import calibrated_card
from mvpd_torch.evaluation.evidence import calibration_evidence
from mvpd_torch.inference.detector import Detector, load
from mvpd_torch.intervals import Estimate
from mvpd_torch.reasons import Omission, Reason
from mvpd_torch.runs.card import ModelCard
from mvpd_torch.runs.evidence import FEWEST_FOR_A_VERDICT
from mvpd_torch.runs.model_file import write_model
from mvpd_torch.tasks import MIN_SPEAKERS
from mvpd_torch.tensor_file import read_tensors
from mvpd_torch.training.calibration import calibrated_model
from mvpd_torch.training.fit import score

FEWEST_IN_ALL = 2 * FEWEST_FOR_A_VERDICT  # a class may be smaller than in training, since the scores are given


@dataclass(frozen=True)
class Calibrated:
    """What `calibrate` found. Both sets of figures are on the local speakers, with 95% intervals.

    Attributes:
        before: with the calibration that the model came with.
        after: with the new one, from cross-validation, so that nobody is tested on a calibration that saw them.
        card: what the new model file says about itself.
    """

    before: dict[str, Estimate]
    after: dict[str, Estimate]
    card: ModelCard


def calibrate(
    model: str | PathLike[str],
    data: str | PathLike[str],
    out: str | PathLike[str],
    *,
    mapping: str | PathLike[str] | None = None,
    channel: int | None = None,
    audio: str | PathLike[str] | None = None,
    text: str | None = None,
    encoder: str | PathLike[str] | None = None,
    device: str = "auto",
) -> Calibrated:
    """Do what `mvpd calibrate` does.

    Args:
        model: a `model.safetensors`, or its run folder. It is not changed.
        data: a manifest or a folder of local visits, with the answers to the model's question.
        out: the model file to write. Only an earlier result of `calibrate` is replaced.
        mapping: a YAML file that translates the manifest's words.
        channel: the microphone's channel, counted from 1. By default the quality gate finds it.
        audio: a folder that holds the manifest's files.
        text: the words that the local speakers read, for results to name.
        encoder: the folder or Hugging Face name of the model's Whisper, if that has moved.
        device: "cpu", "cuda", or "auto" for CUDA if there is one.

    Returns:
        The figures on the local speakers before and after, and the new model's card.
    """
    file = Path(out).expanduser()
    _require_free(file)
    detector = load(model, encoder).to(pick_device(device, "--device "))
    places = {"root": fspath(data), "mapping": mapping and fspath(mapping), "audio": audio and fspath(audio)}
    source = DataConfig(**places, channel=channel, kinds=detector.card.kinds, text=text)  # type: ignore[arg-type]
    dataset = _local_dataset(detector, source)
    examples = dataset.examples(dataset.visits)
    renewed = calibrated_model(detector.model, examples, dataset.visits)
    evidence = calibration_evidence(renewed, dataset, Config())
    card = calibrated_card(detector.card, renewed, dataset, evidence)
    write_model(file, renewed, card)
    before = score(detector.model, examples).estimates(examples.persons)
    return Calibrated(before, evidence.scored.estimates(evidence.persons), card)


def _require_free(file: Path) -> None:
    with suppress(MvpdError):
        if read_tensors(file, "model", only=[]).info.get("calibrated"):
            return
    if file.exists():
        raise MvpdError(f"--out {file} already exists, and is no earlier result of calibrate; name a new file")


def _local_dataset(detector: Detector, source: DataConfig) -> Dataset:
    card = detector.card
    corpus = read_for_trained_task(source, card.task)
    card.task.check(corpus.recordings)
    rules = Rules(card.task, card.features.sample_rate)
    dataset = Dataset.of(
        _unlearned_entries(corpus, detector, source), rules, card.features, corpus.synthetic, corpus.text
    )
    dataset.announce()
    require_most_of_each_class(dataset, source.max_refused, is_a_setting=False)
    speakers = dataset.speakers(dataset.visits)
    if min(speakers.values()) < MIN_SPEAKERS or sum(speakers.values()) < FEWEST_IN_ALL:
        each = f", with {MIN_SPEAKERS} in each class" * (len(speakers) > 1)
        found = " and ".join(f"{count} {name}" if len(speakers) > 1 else f"{count}" for name, count in speakers.items())
        raise MvpdError(
            f"these are too few people: calibrate needs {FEWEST_IN_ALL}{each}, and {source.root} has {found}"
        )
    return dataset


def _unlearned_entries(corpus: Corpus, detector: Detector, source: DataConfig) -> list[Entry]:
    """A model is right about what it has learned, so such people would flatter it. Only its run folder knows them."""
    reader = Reader(source.channel, Cache(source.channel, writable=False))
    extractors = [each for each in detector.extractors_in_use if each.recipe.name in detector.model.branches]
    entries = entries_of(
        corpus.recordings, (c.reading for c in reader.read(requests_for(corpus.recordings), extractors))
    )
    learned = {e.recording.speaker_key for e in entries if e.reading.digest in detector.judge.private.learned}
    reason = Reason(Omission.IN_TRAINING_CORPUS)
    return [Entry(replace(e.recording, ruled_out=reason)) if e.recording.speaker_key in learned else e for e in entries]
