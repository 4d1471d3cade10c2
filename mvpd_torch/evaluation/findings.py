"""What a reader must know before the headline figure, in plain words."""

from collections.abc import Mapping

from mvpd_torch.evaluation.comparison import Comparison
from mvpd_torch.evaluation.robustness import Robustness, fragile
from mvpd_torch.intervals import Estimate

FEW_SPEAKERS = 30
FEW_REFUSED = 0.03  # a share of the tested visits
RIVAL_MARGIN = 0.03  # a confound this close to the model's AUC rivals it
TELLING_AUC = 0.6  # equipment that tells the classes apart this well is a finding even if the model does better
_RIVALS = {
    "age_and_sex": "Age and sex alone",
    "circumstances": "Recording date, duration and level alone",
    "device": "The recording devices' names alone",
    "format": "The files' codec, sample rate and bandwidth alone",
}
_EQUIPMENT = ("device", "format")


def findings(
    auc: Estimate, confounds: Mapping[str, Comparison], speakers: Mapping[str, int], synthetic: bool
) -> list[str]:
    found = ["These figures come from synthetic voices and say nothing about real people."] if synthetic else []
    if not auc.low > 0.5:
        found.append(f"The model is not shown to be better than chance: AUC {auc.describe()}.")
    found += confound_findings(auc, confounds)
    name, fewest = min(speakers.items(), key=lambda item: item[1])
    if fewest < FEW_SPEAKERS:
        found.append(f"Only {fewest} {name} speakers were tested, so every figure is very uncertain.")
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
        f"The result depends on the recorder or the room: {len(edits)} of {len(table)} such changes flip many labels. "
        f"{worst.description} flips the most, {worst.flipped.value:.0%}."
    ]


def confound_findings(auc: Estimate, confounds: Mapping[str, Comparison]) -> list[str]:
    found, telling = [], {name: confound for name, confound in confounds.items() if confound.auc.low > 0.5}
    for name, subject in _RIVALS.items():
        if confound := telling.get(name):
            lead, figures = confound.model_minus_this["auc"], f"AUC {confound.auc.value:.2f}"
            if lead.low <= 0 or lead.value < RIVAL_MARGIN:
                verb = "beat" if lead.high < 0 else "rival"
                claim = f"{verb} the model, with no audio: {figures} against {auc.value:.2f}"
            elif name in _EQUIPMENT and confound.auc.value >= TELLING_AUC:
                claim = f"partly tell the classes apart: {figures}"
            else:
                continue
            found.append(
                f"{subject} {claim}. The classes differ in more than their voices, and the model may have learned "
                "this confound."
            )
    if kinds := telling.get("kinds"):
        found.append(
            f"The classes differ in which kinds of recording their visits have (AUC {kinds.auc.value:.2f} from that "
            "alone). The model learns nothing from this, but it suggests that they were recorded in different ways."
        )
    matched = confounds["matched"].auc if "matched" in confounds else None
    if matched and auc.low > 0.5 and (matched.low <= 0.5 or matched.value < auc.value - 0.05):
        verdict = "not shown to be better than chance" if matched.low <= 0.5 else "the fairer figure for the voice"
        found.append(f"Among people of one sex and like age, the AUC is {matched.describe()}: {verdict}.")
    both = confounds.get("age_sex_and_voice")
    if both and "age_and_sex" in telling and (gain := both.estimates["gain"]).low <= 0:
        found.append(f"The voice is not shown to add to age and sex: the AUC changes by {gain.describe(3)}.")
    if (shuffled := telling.get("shuffled_labels")) and shuffled.auc.value > TELLING_AUC:
        found.append(f"Shuffled labels reach AUC {shuffled.auc.describe()}, so luck alone goes far in this corpus.")
    return found
