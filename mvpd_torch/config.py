"""Every setting, with its type and default. Hydra uses these classes as its schema."""

import math
import os
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from mvpd_torch.errors import MvpdError

VOWEL, SPEECH = "a", "speech"  # kinds of recording; any other name is another held sound
MAX_KINDS = 6
USUAL_ENCODER = "openai/whisper-base"
PASSBAND = 0.45  # share of the sample rate that common resamplers and recorders pass unchanged
DEFAULT_FAMILIES = ("mfcc_mean", "modulation", "harmonics", "aperiodicity", "stability", "drift", "measures")
SPEECH_FAMILIES = ("mfcc_stats", "intonation", "contrast", "pulsing", "texture", "tempo")
MIN_RATE, USUAL_RATE, MAX_RATE = 8_000, 16_000, 192_000
MAX_HIDDEN = 10_000  # P then takes 800 MB
_PATHS = ("data.root", "data.audio", "data.mapping", "data.labels", "evaluation.external", "features.encoder")

Place = str | os.PathLike[str]


@dataclass
class FeatureConfig:
    """Which features are computed from a recording, and at what sample rate in Hz. See docs/features.md."""

    families: list[str] = field(default_factory=lambda: list(DEFAULT_FAMILIES))  # for held sounds
    speech_families: list[str] | None = None  # unset: none beside an encoder, and `SPEECH_FAMILIES` without one
    sample_rate: int = USUAL_RATE  # lowered to the narrowest recording's rate
    n_mfcc: int = 20
    n_mels: int = 40
    window_ms: float = 25.0
    hop_ms: float = 10.0
    encoder: str | None = USUAL_ENCODER  # the Whisper that hears speech: its name on the Hugging Face hub, or a folder
    encoder_family: str = "layers_2_3"  # what is taken from it; models of version 0.2.0 have "layer_2"
    encoder_digest: str | None = None  # of its weights; training records it, and no others are then accepted

    @property
    def band(self) -> float:
        """The highest frequency analysed, in Hz."""
        return PASSBAND * self.sample_rate

    def with_encoder_at(self, place: str | None) -> Self:
        """With its encoder, if it has one, at this name or folder, if one is given."""
        return replace(self, encoder=place) if self.encoder and place else self


@dataclass
class DataConfig:
    """Where the recordings are, and how they are read. See docs/data.md."""

    source: str = "auto"
    root: str | None = None  # a folder or a manifest; without it, the synthetic demo corpus
    audio: str | None = None  # a folder that holds the manifest's files, at any depth
    mapping: str | None = None  # YAML file that translates a clinic's column names and diagnoses
    labels: str | None = None  # folder of tables that replace the packaged ones for SVD and VOICED
    channel: int | None = None  # the microphone's channel, counted from 1
    kinds: list[str] | None = None  # unset: all of a manifest's, and the vowel /a/ of a folder
    text: str | None = None  # the words that the speakers read, for results to name
    screen_controls: bool = False  # leave out controls who fail the paper's limits on VHI-10, RSI and age
    max_refused: float = 0.2  # stop if the quality gate refuses a larger share of a class
    chunk_size: int = 32  # visits in each sequential update

    def __post_init__(self) -> None:
        sources = ("auto", "manifest", "mvpd", "svd", "voiced")
        _require(self.source in sources, "data.source", self.source, f"one of {', '.join(sources)}")
        _require(self.channel is None or self.channel >= 1, "data.channel", self.channel, "1 or more")
        valid = self.kinds is None or (
            1 <= len(self.kinds) <= MAX_KINDS and all(any(map(str.isalnum, k)) for k in self.kinds)
        )
        _require(valid, "data.kinds", self.kinds, f"a list of 1 to {MAX_KINDS} kinds, such as [a,speech]")
        _require(0 <= self.max_refused <= 1, "data.max_refused", self.max_refused, "from 0 to 1")
        _require(self.chunk_size >= 1, "data.chunk_size", self.chunk_size, "1 or more")


@dataclass
class ModelConfig:
    """The network, and how it is fitted. docs/training.md explains each setting."""

    hidden: int | str = 2000  # the number of hidden units; "auto" chooses it from the training speakers
    ridge: int | float | str = "auto"  # the penalty on the output weights; more gives a smoother model
    activation: str = "tanh"
    clip: float | None = 2.0  # standardised inputs are limited to this many standard deviations
    input_scale: float | None = 0.4  # the typical size of a hidden unit's input; None leaves the inputs unscaled
    steadiness: float | None = None  # the weight of data augmentation; unset, it depends on the task and the features
    balanced: bool = True  # every class weighs the same, however many speakers it has
    balance_age_sex: bool = False  # weigh the training speakers so that the classes are alike in age and sex
    follow_age_sex: bool = True  # the threshold follows a person's age and sex, if these go with the class
    sensitivity: float | None = None  # moves the threshold to reach this on the left-out scores

    def __post_init__(self) -> None:
        hidden, ridge, scale, wanted = self.hidden, self.ridge, self.input_scale, self.sensitivity
        valid = hidden == "auto" or (isinstance(hidden, int) and 1 <= hidden <= MAX_HIDDEN)
        _require(valid, "model.hidden", hidden, f"auto or a whole number from 1 to {MAX_HIDDEN}")
        valid = ridge == "auto" if isinstance(ridge, str) else 0 <= ridge < math.inf
        _require(valid, "model.ridge", ridge, "auto, 0 or a positive number")
        valid = self.activation in ("sigmoid", "tanh", "relu", "sine")
        _require(valid, "model.activation", self.activation, "sigmoid, tanh, relu or sine")
        _require(scale is None or 0 < scale < math.inf, "model.input_scale", scale, "positive or null")
        valid = self.steadiness is None or 0 < self.steadiness < math.inf
        _require(valid, "model.steadiness", self.steadiness, "positive or null")
        _require(self.clip is None or self.clip > 0, "model.clip", self.clip, "positive or null")
        _require(wanted is None or 0 < wanted <= 1, "model.sensitivity", wanted, "above 0 and at most 1")


@dataclass
class AugmentationConfig:
    """Data augmentation, which makes the model steadier under other microphones and rooms."""

    copies: int = 2  # of each training take, as other rooms and recorders would give it

    def __post_init__(self) -> None:
        _require(0 <= self.copies <= 16, "augmentation.copies", self.copies, "from 0 to 16")


@dataclass
class SplitConfig:
    """Which speakers `train` holds out for testing."""

    test_fraction: float = 0.2  # 0 trains on everyone
    test_from: str | None = None  # a date, YYYY-MM-DD: visits from then on are tested, and earlier ones learned

    def __post_init__(self) -> None:
        _require(0 <= self.test_fraction < 1, "split.test_fraction", self.test_fraction, "from 0 to below 1")
        try:
            self.test_from = self.test_from and date.fromisoformat(str(self.test_from)).isoformat()
        except ValueError:
            _require(False, "split.test_from", self.test_from, "a date such as 2024-03-31")


@dataclass
class EvaluationConfig:
    """The cross-validation and the checks of `evaluate`. See docs/evaluation.md."""

    folds: int = 5
    repeats: int | None = None  # 3, or 1 from 2,000 speakers up, where the luck of the folds no longer matters
    resamples: int = 1000  # of the bootstrap, for the 95% intervals
    edited_speakers: int = 300  # at most this many are also tested under other microphones, rooms and codecs
    prevalence: float | None = None  # for predictive values; the corpus's own if unset
    leave_out: str | None = None  # a column such as site: each of its values is tested in turn, in place of folds
    external: str | None = None  # a second corpus to test on, in place of folds

    def __post_init__(self) -> None:
        _require(self.folds >= 2, "evaluation.folds", self.folds, "2 or more")
        _require(self.edited_speakers >= 0, "evaluation.edited_speakers", self.edited_speakers, "0 or more")
        _require(self.repeats is None or self.repeats >= 1, "evaluation.repeats", self.repeats, "1 or more")
        _require(20 <= self.resamples <= 100_000, "evaluation.resamples", self.resamples, "20 to 100000")
        valid = self.prevalence is None or 0 < self.prevalence < 1
        _require(valid, "evaluation.prevalence", self.prevalence, "a fraction between 0 and 1")


@dataclass
class TrainerConfig:
    """The hardware to use."""

    accelerator: str = "auto"
    threads: int | None = None  # CPU threads and decoding workers; every core if unset

    def __post_init__(self) -> None:
        valid = self.accelerator in ("auto", "cpu", "cuda")
        _require(valid, "trainer.accelerator", self.accelerator, "auto, cpu or cuda")
        _require(self.threads is None or self.threads >= 1, "trainer.threads", self.threads, "1 or more")


@dataclass
class Config:
    """All settings of `train` and `evaluate`. `model.hidden=500` is `Config(model=ModelConfig(hidden=500))`."""

    task: str = "detection"  # or structural, malignancy, or any column of the manifest
    task_type: str = "auto"  # whether that column holds classes or a number
    positive: str | None = None  # the value of that column to detect
    seed: int = 0
    data: DataConfig = field(default_factory=DataConfig)
    features: FeatureConfig = field(default_factory=FeatureConfig)
    augmentation: AugmentationConfig = field(default_factory=AugmentationConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    split: SplitConfig = field(default_factory=SplitConfig)
    evaluation: EvaluationConfig = field(default_factory=EvaluationConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)

    def __post_init__(self) -> None:
        _require(any(map(str.isalnum, self.task)), "task", self.task, "detection, structural, malignancy or a column")
        _require(
            self.task_type in ("auto", "classes", "number"), "task_type", self.task_type, "auto, classes or number"
        )
        _require(0 <= self.seed < 2**32, "seed", self.seed, "from 0 to 2**32 - 1")

    def with_data(self, root: Place | None) -> Self:
        """With this folder or manifest, if one is given, and with absolute paths: `update` may run elsewhere."""
        paths = {key: getattr(self.data, key) for key in ("root", "audio", "mapping", "labels")}
        paths |= {} if root is None else {"root": os.fspath(root)}
        absolute: dict[str, Any] = {
            key: path and str(Path(path).expanduser().absolute()) for key, path in paths.items()
        }
        return replace(self, data=replace(self.data, **absolute))

    def data_elsewhere(
        self, root: Place, mapping: Place | None = None, channel: int | None = None, audio: Place | None = None
    ) -> DataConfig:
        """The data settings for another corpus. It has this one's mapping, channel and audio folder unless given."""
        given = {"mapping": mapping and os.fspath(mapping), "audio": audio and os.fspath(audio), "channel": channel}
        own: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        return replace(self, data=replace(self.data, source="auto", **own)).with_data(root).data

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        defaults = vars(cls())
        return cls(**{k: type(defaults[k])(**v) if isinstance(v, dict) else v for k, v in values.items()})

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted key, except paths, which may name a patient or a clinic."""
        flat: dict[str, Any] = {}
        for name, value in asdict(self).items():
            flat |= {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        return {key: value for key, value in flat.items() if key not in _PATHS}


def _require(valid: bool, key: str, value: object, wanted: str) -> None:
    if not valid:
        raise MvpdError(f"{key}={value} is not valid: it must be {wanted}")


# What `experiment=paper` selects, and what `evaluate` compares every model with.
PAPER_FEATURES = FeatureConfig(families=["mfcc_mean"], speech_families=["mfcc_mean"], n_mfcc=13, encoder=None)
PAPER_MODEL = ModelConfig(
    hidden=100, ridge=0.0, activation="sigmoid", clip=None, input_scale=None, balanced=False, follow_age_sex=False
)
