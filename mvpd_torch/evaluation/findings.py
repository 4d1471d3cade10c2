"""What a reader must know before the headline figure, in plain words."""

from collections.abc import Mapping

from mvpd_torch.evaluation.comparison import Comparison
from mvpd_torch.evaluation.robustness import Robustness, fragile
from mvpd_torch.intervals import Estimate
from mvpd_torch.tasks import Number, Task

FEW_SPEAKERS = 30
FEW_REFUSED = 0.03  # a share of the tested visits
RIVAL_MARGIN = 0.03  # a confound this close to the model's score rivals it
_RIVALS = {
    "age_and_sex": "Age and sex alone",
    "circumstances": "Recording date, duration and level alone",
    "device": "The recording devices' names alone",
    "format": "The files' codec, sample rate and bandwidth alone",
}
_EQUIPMENT = ("device", "format")  # if they tell much, that is a finding even where the model does better


def findings(
    task: Task, score: Estimate, confounds: Mapping[str, Comparison], speakers: Mapping[str, int], synthetic: bool
) -> list[str]:
    found = ["These figures come from synthetic voices and say nothing about real people."] if synthetic else []
    if not score.low > task.SCORED.CHANCE:
        found.append(
            f"The model is not shown to be better than chance: {task.SCORED.HEADLINE_IN_WORDS} {score.describe()}."
        )
    found += confound_findings(task, score, confounds)
    name, fewest = min(speakers.items(), key=lambda item: item[1])
    if fewest < FEW_SPEAKERS:
        who = f"{fewest} {name} speakers" if len(speakers) > 1 else f"{fewest} speakers"
        what = "the figures of that class are" if len(speakers) > 2 else "every figure is"
        found.append(f"Only {who} were tested, so {what} very uncertain.")
    return found


def refusal_findings(refused: int, visits: int) -> list[str]:
    if refused <= FEW_REFUSED * visits:
        return []
    return [
        f"`predict` would refuse {refused} of the {visits} tested visits, as clipped, noisy or unlike anything that "
        "the model learned. They are scored here all the same."
    ]


def robustness_findings(table: dict[str, Robustness]) -> list[str]:
    if not (edits := fragile(table)):
        return []
    worst = max(edits, key=lambda row: row.flipped.value)
    return [
        f"The result depends on the recorder or the room: {len(edits)} of {len(table)} changes alter many answers. "
        f"{worst.description} alters the most, {worst.flipped.value:.0%}."
    ]


def confound_findings(task: Task, score: Estimate, confounds: Mapping[str, Comparison]) -> list[str]:
    metric, chance, numeric = task.SCORED.HEADLINE_IN_WORDS, task.SCORED.CHANCE, isinstance(task, Number)
    who = f"People with high and low {task.name}" if numeric else "The classes"
    found, telling = [], {name: confound for name, confound in confounds.items() if confound.score.low > chance}
    for name, subject in _RIVALS.items():
        if confound := telling.get(name):
            theirs = f"{metric} {confound.score.value:.2f}"
            if confound.lead.high < 0:
                claim = f"beat the model without hearing any voice ({theirs}, against its {score.value:.2f})"
            elif confound.lead.low <= 0 or confound.lead.value < RIVAL_MARGIN:
                claim = (
                    f"rival the model without hearing any voice: its lead is too small or uncertain to count "
                    f"({theirs}, against its {score.value:.2f})"
                )
            elif name in _EQUIPMENT and confound.score.value >= task.SCORED.TELLING:
                claim = f"partly predict the answer ({theirs})"
            else:
                continue
            found.append(
                f"{subject} {claim}. {who} differ in more than their voices, and the model may have learned that "
                "difference."
            )
    if kinds := telling.get("kinds"):
        found.append(
            f"{who} differ in which kinds of recording their visits have ({metric} {kinds.score.value:.2f} from that "
            "alone). The model learns nothing from this, but it suggests that they were recorded in different ways."
        )
    matched = confounds["matched"].score if "matched" in confounds else None
    if matched and score.low > chance and (matched.low <= chance or matched.value < score.value - 0.05):
        verdict = "not shown to be better than chance" if matched.low <= chance else "the fairer figure for the voice"
        found.append(f"Among people of the same sex and similar age, the {metric} is {matched.describe()}: {verdict}.")
    both = confounds.get("age_sex_and_voice")
    if both and "age_and_sex" in telling and (gain := both.estimates["gain"]).low <= 0:
        found.append(f"The voice is not shown to add to age and sex: the {metric} changes by {gain.describe(3)}.")
    if (shuffled := telling.get("shuffled_labels")) and shuffled.score.value > task.SCORED.TELLING:
        found.append(f"Shuffled labels reach {metric} {shuffled.score.describe()}, so luck goes far in this corpus.")
    return found
