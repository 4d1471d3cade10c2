"""Voice pathology detection from a sustained /a/. Research software, not a medical device."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Imported on first use, so that `--help` loads no torch and `predict` no Lightning.
_HOMES = {
    "MFCC": "nn.features",
    "Features": "nn.features",
    "OSELM": "nn.oselm",
    "OSELMClassifier": "estimator",
    "OSELMRegressor": "estimator",
    "OSELMModule": "loop.module",
    "ChunkDataModule": "loop.data",
    "VoiceDataModule": "loop.data",
    "Config": "config",
    "Detector": "inference.detector",
    "load": "inference.detector",
    "Prediction": "inference.prediction",
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "calibrate": "workflows.calibrate",
    "update": "workflows.update",
    "forget": "workflows.forget",
    "export": "workflows.export",
    "extract_features": "workflows.features",
    "MvpdError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
