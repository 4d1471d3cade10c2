"""Every setting, with its type and default. Hydra uses these classes as its schema."""

from dataclasses import dataclass, field

PASSBAND = 0.45  # share of the sample rate that common resamplers and recorders pass unchanged


@dataclass
class FeatureConfig:
    families: list[str] = field(default_factory=lambda: ["mfcc_stats"])
    sample_rate: int = 16000  # lowered to the narrowest recording's rate
    n_mfcc: int = 20
    n_mels: int = 40
    window_ms: float = 25.0
    hop_ms: float = 10.0

    @property
    def band(self) -> float:
        """The highest frequency analysed, in Hz."""
        return PASSBAND * self.sample_rate
