"""From waveforms to one fixed-length vector a recording."""

from mvpd_torch.nn.features.extractor import FAMILIES, Features
from mvpd_torch.nn.features.measures import MEASURES, Measure
from mvpd_torch.nn.features.mfcc import MFCC

__all__ = ["FAMILIES", "MEASURES", "MFCC", "Features", "Measure"]
