"""The least that a model must have shown before it gives any verdict, and the words for each way of falling short."""

from collections.abc import Mapping, Sequence

from mvpd_torch.reasons import Reason, Withholding

# On SVD, the models of 6 patients and 6 controls that passed a test by luck claimed an AUC of 0.94 and reached 0.66.
FEWEST_FOR_A_VERDICT = 8

TOO_FEW = Reason(
    Withholding.TOO_FEW,
    f"the model is not shown to be better than chance, since it needs {FEWEST_FOR_A_VERDICT} people in each class, or "
    f"{2 * FEWEST_FOR_A_VERDICT} for a number; teach it more people",
)
CHANCE = Reason(Withholding.CHANCE, "the model is not shown to be better than chance; teach it more people")
AGE_AND_SEX = Reason(
    Withholding.AGE_AND_SEX,
    "the model is not shown to be better than chance among people of the same sex and similar age, and may hear only "
    "age and sex; teach it people of every class who are alike in these",
)


def elsewhere(shortfalls: Sequence[str]) -> Reason:
    return Reason(
        Withholding.ELSEWHERE,
        f"the model still does clearly worse on the visits that it was told to learn anyway ({'; '.join(shortfalls)}); "
        "calibrate it on other such visits, or train a model on these alone",
    )


def too_few(speakers: Mapping[str, int], fewest: int = FEWEST_FOR_A_VERDICT) -> bool:
    """By class. Of several classes, the two largest must have enough, and a number needs as many as two classes."""
    counts = sorted(speakers.values())
    return counts[-2] < fewest if len(counts) > 1 else counts[0] < 2 * fewest
