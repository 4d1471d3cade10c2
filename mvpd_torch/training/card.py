"""What a model says about itself. Only aggregates, as the model file is shared."""

import numpy as np

from mvpd_torch import __version__
from mvpd_torch.cohort import Cohort
from mvpd_torch.config import FeatureConfig
from mvpd_torch.nn.features import MEASURES, Features
from mvpd_torch.storage.model_file import PERCENTILES, ModelCard
from mvpd_torch.training.fitting import Fit, score

MIN_CONTROLS = 40


def model_card(fit: Fit, train: Cohort, test: Cohort, features: FeatureConfig, synthetic: bool) -> ModelCard:
    task = train.task
    tested = min(test.speakers().values()) > 0
    figures = (score(fit.classifier, test.rows) if tested else fit.left_out).figures()
    performance = {name: figures[name] for name in ("sensitivity", "specificity", "auc")} | {
        "source": "test speakers" if tested else "training speakers, each left out in turn",
        "speakers": (test if tested else train).speakers(),
    }
    return ModelCard(
        task=task.name,
        positive=task.positive,
        negative=task.negative,
        features=features,
        activation=fit.classifier.network.activation,
        synthetic=synthetic,
        lossy=any(facts.lossy for facts in train.facts),
        speakers=train.speakers(),
        performance=performance,
        control_quantiles=_control_quantiles(train, Features(features).names),
        version=__version__,
    )


def _control_quantiles(train: Cohort, names: list[str]) -> dict[str, list[float]]:
    """Each voice measure at `PERCENTILES` of the controls, every speaker counted once."""
    controls = train.rows[np.array([recording.diagnosis == "normal" for recording in train.recordings])]
    if len(set(controls.groups)) < MIN_CONTROLS:
        return {}
    quantiles = {}
    for name in (name for name in MEASURES if name in names):
        values = controls.features[:, names.index(name)].astype(float)
        by_speaker = np.bincount(controls.group_numbers, values * controls.weights)
        quantiles[name] = np.percentile(by_speaker, PERCENTILES).round(3).tolist()
    return quantiles
