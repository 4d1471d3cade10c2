"""The model of synthetic voices that stands in until a clinic has its own."""

import math
import tempfile
from pathlib import Path

from mvpd_torch import __version__
from mvpd_torch.config import Config, ModelConfig
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import cache_folder
from mvpd_torch.inference.detector import load
from mvpd_torch.progress import log


def demo_model() -> Path:
    """Its file in the cache, trained on first use. Its run is thrown away, so it can never learn a patient."""
    file = cache_folder() / f"demo-model-{__version__}.safetensors"
    try:
        load(file)
    except MvpdError:  # it is missing, damaged or newer
        from mvpd_torch.workflows.train import train  # slow to import

        log.info("Training the synthetic demo model, which is needed only once")
        with tempfile.TemporaryDirectory() as scratch:
            train(out=Path(scratch, "run"), config=Config(model=ModelConfig(hidden=300)))
            detector = load(Path(scratch, "run"))
        for scorer in detector.model.branches.values():  # every real voice is unfamiliar to it, and would be refused
            scorer.familiarity.caution_limit.fill_(math.inf)
            scorer.familiarity.refusal_limit.fill_(math.inf)
        detector.save(file)
    return file


def is_demo_voice(content: bytes) -> bool:
    """Whether this is one of the demo corpus's files."""
    files = cache_folder().glob("demo-*/*.wav")
    return any(file.stat().st_size == len(content) and file.read_bytes() == content for file in files)
