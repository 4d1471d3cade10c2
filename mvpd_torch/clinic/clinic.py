"""One folder, its models and its job: everything that the page can ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from mvpd_torch.clinic import teaching
from mvpd_torch.clinic.backlog import Backlog, Standing, backlog
from mvpd_torch.clinic.demo import demo_model, is_demo_voice
from mvpd_torch.clinic.details import CONSENT, Field, fields_for, read_details, read_pseudonym, read_text
from mvpd_torch.clinic.folder import RUN, Folder
from mvpd_torch.clinic.jobs import Jobs
from mvpd_torch.clinic.models import Memory, ServedModel
from mvpd_torch.clinic.people import Visit, person_key
from mvpd_torch.clinic.scoring import Results, Scoring, request_for
from mvpd_torch.clinic.withdrawal import withdraw
from mvpd_torch.config import SPEECH, VOWEL, Config, DataConfig
from mvpd_torch.corpus.traits import usual_microphones
from mvpd_torch.dataset.extractor import pick_device
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.errors import MvpdError
from mvpd_torch.inference.detector import Detector
from mvpd_torch.inference.prediction import Fate, Prediction, Take
from mvpd_torch.inference.visit_request import VisitRequest
from mvpd_torch.tasks import PAPER_TASKS, Number, Task


class NoModelError(MvpdError):
    """There is nothing to score with yet."""


class KnownIdError(MvpdError):
    """A run holds someone of this ID, who may or may not be the person who is enrolling."""


class Clinic:
    """
    Args:
        folder: holds the manifest, the audio and, once it is trained, the clinic's own run.
        model: a run folder or a model file to use in place of that run.
        severity: a model that estimates a number, which is shown beside the result.
        demo: whether the synthetic demo model stands in while there is no other.
        device: "auto", "cpu" or "cuda".
        encoder: the folder or Hugging Face name of the model's Whisper, if that has moved.
        config: the settings of the first model.
    """

    def __init__(
        self,
        folder: Path,
        model: Path | None = None,
        severity: Path | None = None,
        *,
        demo: bool = False,
        device: str = "auto",
        encoder: str | None = None,
        config: Config | None = None,
    ) -> None:
        served = partial(ServedModel, device=pick_device(device), encoder=encoder)
        self.given, self.severity = (served(path) if path else None for path in (model, severity))
        for named in filter(None, (self.given, self.severity)):
            named.detector()
        if self.severity and not isinstance(self.severity.detector().card.task, Number):
            raise MvpdError(f"--severity {severity} estimates no number; name a model trained with task=COLUMN")
        self.own = served(folder / RUN)
        if self.given and self.given.file.resolve() == self.own.file.resolve():
            self.given = None
        data = memory.config.data if (memory := self.memory) else DataConfig()
        places = (Path(place) if place and Path(place).exists() else None for place in (data.mapping, data.audio))
        self.folder = Folder(folder, *places)
        self._demo = served(demo_model()) if demo and not self.learner else None
        config = config or Config()
        self._config, self._encoder = replace(config, trainer=replace(config.trainer, accelerator=device)), encoder
        self.jobs = Jobs()
        self._scoring = Scoring(data.channel)

    @property
    def learner(self) -> ServedModel | None:
        """The model that the folder is for. None until the first is trained."""
        return self.given or (self.own if self.own.exists else None)

    @property
    def detector(self) -> Detector | None:
        model = self.learner or self._demo
        return model.detector() if model else None

    @property
    def severity_detector(self) -> Detector | None:
        return self.severity.detector() if self.severity else None

    @property
    def memory(self) -> Memory | None:
        return learner.memory() if (learner := self.learner) else None

    @property
    def models(self) -> list[ServedModel]:
        """All that may hold a person's share."""
        found = (model for model in (self.given, self.own, self.severity) if model and model.exists)
        return list({model.file.resolve(): model for model in found}.values())

    @property
    def task(self) -> Task:
        return learner.detector().card.task if (learner := self.learner) else PAPER_TASKS[self._config.task]

    @property
    def fields(self) -> dict[str, Field]:
        """What can be entered about a visit."""
        return fields_for(self.task)

    @property
    def channel(self) -> int | None:
        return memory.config.data.channel if (memory := self.memory) else None

    @property
    def needed_kinds(self) -> list[str]:
        """Those that a model uses, or that a first one should learn."""
        detectors = filter(None, (self.detector, self.severity_detector))
        used = [kind for detector in detectors for kind in detector.card.kinds]
        return sorted({*used, *(() if self.learner else (VOWEL, SPEECH))}, key=lambda k: (k != VOWEL, k == SPEECH, k))

    @property
    def kinds(self) -> list[str]:
        """Those that the page offers to record."""
        return list(dict.fromkeys([*self.needed_kinds, VOWEL, SPEECH]))

    @property
    def microphones(self) -> list[str]:
        """Those that the model learned from or, before there is a model, the clinic's own; the commonest first."""
        if learner := self.learner:
            return list(learner.detector().judge.private.microphones)
        return usual_microphones(self.folder.listing().rows)

    def backlog(self) -> Backlog:
        return backlog(self.folder.listing(), self.task, self.memory)

    def score(self, recordings: Sequence[bytes], age: float | None = None, sex: str | None = None) -> Prediction:
        """One visit's result, as `predict --together` gives it. Nothing is stored."""
        if not (detector := self.detector):
            raise NoModelError("there is no model yet; train the first one on the page, or start with --model RUN")
        visit = VisitRequest.unlisted(recordings, detector.card.kinds, age, sex)
        with self._scoring.slots:
            return detector.score([visit], Reader(self.channel, quiet=True))[0]

    def results(self, visit: Visit) -> Results:
        """By today's models. The visit must have a take."""
        return self._results(request_for(visit))

    def enrol(self, typed: Mapping[str, str]) -> Visit:
        """A new person's first visit."""
        speaker = read_pseudonym(typed.get("speaker", ""))
        memories = [memory for model in self.models if (memory := model.memory())]
        if any(speaker in memory.withdrawals for memory in memories):
            raise MvpdError("someone with this pseudonym has withdrawn, so it is never learned again; use a new one")
        is_new = person_key(speaker) not in self.folder.listing().people
        if is_new and not typed.get("same_person") and any(memory.rows_of(speaker) for memory in memories):
            raise KnownIdError(
                "the model already knows someone by this pseudonym; confirm that this is the same person, or use "
                "another pseudonym"
            )
        return self._begin(speaker, typed, new=True)

    def begin_visit(self, key: str, typed: Mapping[str, str]) -> Visit:
        return self._begin(self.folder.listing().person(key).name, typed, new=False)

    def correct(self, visit_key: str, typed: Mapping[str, str]) -> None:
        self.folder.correct(visit_key, read_details(typed, self.fields))

    def add_take(self, visit_key: str, content: bytes, name: str, kind: str | None, device: str) -> list[Take]:
        """It is kept if the gate accepts it. Without a `kind`, it is searched for the vowel and for speech."""
        self.folder.listing().visit(visit_key)
        if kind is not None and kind not in self.kinds:
            raise MvpdError(f"the kind of a recording is one of {', '.join(self.kinds)}")
        try:
            device = read_text(device[:80])
        except ValueError as remedy:
            raise MvpdError(f"the microphone's name cannot be kept; {remedy}") from None
        found = self._results(VisitRequest.unlisted([content], [kind] if kind else self.kinds)).main
        # An unfamiliar take is kept, or no model could ever learn it.
        if kinds := list(dict.fromkeys(take.kind for take in found.takes if take.fate != Fate.REFUSED)):
            self.folder.add_take(visit_key, content, Path(name).suffix, kinds, device or None, is_demo_voice(content))
        return found.takes

    def remove_take(self, key: str) -> Visit:
        """A run keeps what a manifest no longer lists, so a take that it holds could not truly be removed."""
        self.jobs.require_idle()
        row = self.folder.listing().take(key).row
        if (memory := self.memory) and (held := memory.by_file.get((row.place, row.kind))) and held.reading.digest:
            raise MvpdError(
                "the model already holds this take. To keep the visit out of the model, empty its diagnosis and learn "
                "again; to erase it, withdraw the person"
            )
        return self.folder.remove_take(key)

    def teach(self, anyway: bool = False) -> None:
        """Start to learn the waiting visits, or to train the first model. `anyway` is as in `update`."""
        backlog, learner, memory = self._learnable(), self.learner, self.memory
        if not (learner and learner.run and memory):
            self.task.require(backlog.speakers)
            return self.jobs.start("teach", partial(teaching.train_first, self.folder, self._config))
        learned = len(backlog.visits(Standing.LEARNED, Standing.CORRECTED))
        refit = learner is self.own and teaching.outgrown(learned, len(backlog.visits(Standing.WAITING)))
        device = self._config.trainer.accelerator
        self.jobs.start(
            "teach", partial(teaching.learn, self.folder, learner.run, refit, anyway, device, self._encoder)
        )

    def evaluate(self) -> None:
        """Start to cross-validate the clinic's own model on the folder as it is now."""
        if self.learner is not self.own or not (memory := self.memory):
            raise MvpdError("only the clinic's own model is evaluated here; for another, run `mvpd evaluate`")
        self._learnable()
        config = replace(memory.config, trainer=self._config.trainer)
        self.jobs.start("teach", partial(teaching.report, self.folder, config))

    def withdraw(self, key: str, confirmation: str) -> None:
        """Start to erase a person. `confirmation` must be their pseudonym."""
        if person_key(confirmation) != self.folder.listing().person(key).key:
            raise MvpdError("that is not this person's pseudonym, so nothing was erased; type it as it is shown")
        runs = [run for model in self.models if (run := model.run)]
        self.jobs.start("withdraw", partial(withdraw, self.folder, key, runs))
        self._scoring.forget_readings()

    def _results(self, visit: VisitRequest) -> Results:
        return self._scoring.results(visit, self.detector, self.severity_detector, self.microphones)

    def _learnable(self) -> Backlog:
        if obstacle := (backlog := self.backlog()).obstacle(self.learner):
            raise MvpdError(obstacle)
        if not backlog.listing.rows:
            raise MvpdError("the folder holds no recording yet; enrol someone and record them first")
        return backlog

    def _begin(self, speaker: str, typed: Mapping[str, str], new: bool) -> Visit:
        if typed.get(CONSENT) != "yes":
            raise MvpdError("nothing is kept without consent; tick the box once the person has consented")
        cells = read_details(typed, self.fields) | {CONSENT: "yes"}
        cells["date"] = cells.get("date") or date.today().isoformat()
        taken = [row.visit or "" for row in memory.rows_of(speaker)] if (memory := self.memory) else []
        return self.folder.begin_visit(speaker, cells, new, taken)
