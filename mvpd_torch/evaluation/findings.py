"""What a reader must know before the headline figure, in plain words."""

import math
from collections.abc import Mapping

from mvpd_torch.evaluation.calibration import Calibration
from mvpd_torch.evaluation.comparison import Comparison
from mvpd_torch.evaluation.robustness import Robustness, fragile
from mvpd_torch.intervals import Estimate
from mvpd_torch.reasons import Reason
from mvpd_torch.tasks import Number, Task

FEW_SPEAKERS = 30
FEW_REFUSED = 0.03  # a share of the tested visits
MATCHED_MARGIN = 0.05  # a matched score this far below the model's is worth telling
LEAST_SLOPE = 0.7  # of the calibration; below it, a probability of 0.9 is right for about 8 in 10 at most
LARGEST_INTERCEPT = 0.5  # beyond it, a probability of 0.5 stands for under 0.4 or over 0.6
_RIVALS = {
    "age_and_sex": "Age and sex alone",
    "circumstances": "Recording date, duration and level alone",
    "device": "The recording devices' names alone",
    "format": "The files' codec, sample rate and bandwidth alone",
}
_EQUIPMENT = ("device", "format")  # if they tell much, that is a finding even where the model does better


def findings(
    task: Task,
    withheld: Reason | None,
    score: Estimate,
    confounds: Mapping[str, Comparison],
    speakers: Mapping[str, int],
    score_speakers: Mapping[str, int],
) -> list[str]:
    """`speakers` were tested, and the score rests on `score_speakers`. Both are by class."""
    metric, found = task.SCORED.HEADLINE_IN_WORDS, []
    if not score.low > task.SCORED.CHANCE:
        found.append(f"The model is not shown to be better than chance: {metric} {score.describe()}.")
    if withheld:
        found.append(no_verdict_finding(withheld))
    found += confound_findings(task, score, confounds)
    if absent := [name for name, count in speakers.items() if not count]:
        found.append(f"No {' or '.join(absent)} speakers were tested, so the figures say nothing about them.")
    if score_speakers != speakers:
        found.append(
            f"The {metric} rests on {sum(score_speakers.values())} of the {sum(speakers.values())} tested speakers. "
            "It compares only people of one fold or site, and the others had nobody of another class in theirs."
        )
    name, fewest = min(((name, count) for name, count in speakers.items() if count), key=lambda item: item[1])
    if fewest < FEW_SPEAKERS:
        who = f"{fewest} {name} speakers" if len(speakers) > 1 else f"{fewest} speakers"
        what = "the figures of that class are" if len(speakers) > 2 else "every figure is"
        found.append(f"Only {who} were tested, so {what} very uncertain.")
    return found


def no_verdict_finding(withheld: Reason) -> str:
    return f"On this evidence, a patient gets no verdict: {withheld.detail}."


def calibration_findings(calibration: Calibration | None) -> list[str]:
    if not calibration:
        return []
    slope, intercept = calibration.intervals["slope"], calibration.intervals["intercept"]
    if slope.value < 0:
        fault = f"point the wrong way: the calibration slope is negative, at {slope.describe()}"
    elif slope.high < LEAST_SLOPE:
        fault = f"are far too extreme: the calibration slope is {slope.describe()}, and should be 1"
    elif max(intercept.low, -intercept.high) > LARGEST_INTERCEPT:
        side = "low" if intercept.value > 0 else "high"
        fault = f"are far too {side}: the calibration intercept is {intercept.describe()}, and should be 0"
    else:
        return []
    return [f"For these speakers, the probabilities {fault}."]


def threshold_findings(estimates: Mapping[str, Estimate]) -> list[str]:
    """For a test on another corpus or site, whose scores may all be shifted."""
    return [
        f"The threshold does not carry over to these recordings: the {rate} is only {estimates[rate].value:.0%}. "
        "Another microphone, text or language shifts every score, so calibrate the model before using its labels."
        for rate in ("sensitivity", "specificity")
        if rate in estimates and estimates[rate].high < 0.5
    ]


def text_findings(other: int, spoken: int) -> list[str]:
    """For a test on another corpus: of its `spoken` recordings, `other` are not of the learned text."""
    if other <= FEW_REFUSED * spoken:
        return []
    return [
        f"{other} of the {spoken} tested recordings of speech are not of the text that the model learned, so `predict` "
        "would leave them out. They are scored here all the same. `calibrate` fits a model to another text."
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
        f"The result depends on the recorder or the room: many answers change under {len(edits)} of the {len(table)} "
        f"simulated recording conditions. “{worst.description}” changes the most: {worst.flipped.value:.0%}."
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
            elif confound.rivals_the_model:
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
    found += _matched_findings(task, score, confounds)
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


def _matched_findings(task: Task, score: Estimate, confounds: Mapping[str, Comparison]) -> list[str]:
    """Where age and sex say nothing about the answer, comparing only people who are alike in them just loses people."""
    rival, chance = confounds.get("age_and_sex"), task.SCORED.CHANCE
    if not (rival and "matched" in confounds and rival.score.low > chance and score.low > chance):
        return []
    matched, metric = confounds["matched"].score, task.SCORED.HEADLINE_IN_WORDS
    if math.isnan(matched.value):
        return ["No two people of different classes are of the same sex and similar age, so the voice is never tested."]
    if matched.low > chance and matched.value >= score.value - MATCHED_MARGIN:
        return []
    if matched.low > chance:
        meaning = "That is a fairer measure of the voice"
    elif rival.rivals_the_model:
        meaning = "That is not shown to be better than chance"
    else:
        meaning = "That is very uncertain, but the model does clearly better than age and sex alone"
    return [f"Among people of the same sex and similar age, the {metric} is {matched.describe()}. {meaning}."]
