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
    if absent := [name for name, count in speakers.items() if not count]:
        found.append(f"No {' or '.join(absent)} speakers were tested, so the figures say nothing about them.")
    name, fewest = min(((name, count) for name, count in speakers.items() if count), key=lambda item: item[1])
    if fewest < FEW_SPEAKERS:
        who = f"{fewest} {name} speakers" if len(speakers) > 1 else f"{fewest} speakers"
        what = "the figures of that class are" if len(speakers) > 2 else "every figure is"
        found.append(f"Only {who} were tested, so {what} very uncertain.")
    return found


def is_only_age_and_sex(task: Task, confounds: Mapping[str, Comparison]) -> bool:
    """Whether those alone do as well as the model, and it is not shown to beat chance among people alike in them."""
    rival, matched, chance = confounds.get("age_and_sex"), confounds.get("matched"), task.SCORED.CHANCE
    return bool(rival and matched and rival.score.low > chance and _rivals(rival) and matched.score.low <= chance)


def threshold_findings(estimates: Mapping[str, Estimate]) -> list[str]:
    """For a test on another corpus, whose scores may all be shifted."""
    return [
        f"The threshold does not carry over to this corpus: the {rate} is only {estimates[rate].value:.0%}. Another "
        "microphone, text or language shifts every score, so train on recordings like these before using the labels."
        for rate in ("sensitivity", "specificity")
        if rate in estimates and estimates[rate].high < 0.5
    ]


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
        f"The result depends on the recorder or the room: {len(edits)} of the {len(table)} simulated recording "
        f"conditions change many of the model's answers. The worst changes {worst.flipped.value:.0%} of them: "
        f"{worst.description[0].lower()}{worst.description[1:]}."
    ]


def confound_findings(task: Task, score: Estimate, confounds: Mapping[str, Comparison]) -> list[str]:
    metric, chance, numeric = task.SCORED.HEADLINE_IN_WORDS, task.SCORED.CHANCE, isinstance(task, Number)
    who = f"People with high and low {task.name}" if numeric else "The classes"
    found, telling = [], {name: confound for name, confound in confounds.items() if confound.score.low > chance}
    for name, subject in _RIVALS.items():
        if confound := telling.get(name):
            theirs = f"{metric} {confound.score.value:.2f}"
            compared = f"{theirs}, and the model's is {score.value:.2f}"
            if confound.lead.high < 0:
                claim = f"beat the model without hearing any voice ({compared})"
            elif _rivals(confound):
                claim = f"are not clearly worse than the model, though they use no voice ({compared})"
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
        verdict = "not shown to be better than chance" if matched.low <= chance else "a fairer measure of the voice"
        found.append(
            f"Among people of the same sex and similar age, the {metric} is {matched.describe()}. That is {verdict}."
        )
    both = confounds.get("age_sex_and_voice")
    if both and "age_and_sex" in telling and (gain := both.estimates["gain"]).low <= 0:
        found.append(
            f"The voice is not shown to add to age and sex: adding it changes the {metric} by {gain.describe(3)}."
        )
    if (shuffled := telling.get("shuffled_labels")) and shuffled.score.value > task.SCORED.TELLING:
        found.append(
            f"Shuffled labels reach {metric} {shuffled.score.describe()}, so a good score can be luck in this corpus."
        )
    return found


def _rivals(confound: Comparison) -> bool:
    return confound.lead.low <= 0 or confound.lead.value < RIVAL_MARGIN
