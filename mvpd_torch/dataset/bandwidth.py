"""Reading a corpus over one bandwidth, so that no difference between its recorders shows in the features."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from mvpd_torch.config import FeatureConfig
from mvpd_torch.dataset.clips import Request
from mvpd_torch.dataset.entry import Reading
from mvpd_torch.dataset.extractor import Extractor
from mvpd_torch.dataset.reader import Reader
from mvpd_torch.progress import log


class OneBand(NamedTuple):
    features: FeatureConfig  # at the sample rate that was settled on
    extractors: list[Extractor]
    readings: list[Reading]


def read_over_one_band(
    requests: Sequence[Request],
    reader: Reader,
    features: FeatureConfig,
    extractors_for: Callable[[FeatureConfig], list[Extractor]],
    counted: Sequence[bool],
) -> OneBand:
    """At the sample rate of `features`, or at that of the narrowest among the `counted` requests if it is lower."""
    extractors = extractors_for(features)
    clips = reader.gate(requests, extractors)
    rates = [
        (clip.reading.properties.source_rate, str(clip.request.source))
        for clip, counts in zip(clips, counted, strict=True)
        if counts and clip.reading.properties
    ]
    lowest, example = min(rates, default=(features.sample_rate, ""))
    if lowest < features.sample_rate:
        features = replace(features, sample_rate=lowest)
        extractors = extractors_for(features)
        clips = [replace(clip, reading=replace(clip.reading, features={})) for clip in clips]
        if len(rates) > 1:
            message = (
                "The bandwidth is limited to %g Hz: %d of %d recordings were made or once saved at %d Hz, such as %s"
            )
            log.info(message, features.band, sum(rate == lowest for rate, _ in rates), len(rates), lowest, example)
    return OneBand(features, extractors, [clip.reading for clip in reader.extract(clips, extractors)])
