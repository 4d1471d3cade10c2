"""What a reader must know before the headline figure, in plain words."""

from typing import Any

FEW_SPEAKERS = 30
RIVAL_MARGIN = 0.03  # a confound this close to the model's AUC rivals it
_RIVALS = {
    "age_and_sex": "Age and sex alone",
    "circumstances": "Recording date, duration and level alone",
    "device": "The recording device's name alone",
}


def findings(results: dict[str, Any]) -> list[str]:
    auc, confounds, found = results["intervals"]["auc"], results["confounds"], []
    if results["synthetic"]:
        found.append("These figures come from synthetic voices and say nothing about real people.")
    better_than_chance = auc["low"] > 0.5
    if not better_than_chance:
        found.append(f"The model is not shown to be better than chance: AUC {with_interval(auc)}.")
    for name, subject in _RIVALS.items():
        if name in confounds and confounds[name]["auc"]["low"] > 0.5:
            gap = confounds[name]["model_minus_this"]["auc"]
            if gap["low"] <= 0 or gap["value"] < RIVAL_MARGIN:
                found.append(
                    f"{subject} {'beat' if gap['high'] < 0 else 'rival'}{'s' * (name == 'device')} the model, with no "
                    f"audio: AUC {confounds[name]['auc']['value']:.2f} against {auc['value']:.2f}. The classes differ "
                    "in more than their voices, and the model may have learned this confound."
                )
    matched = confounds.get("matched", {}).get("auc")
    if matched and better_than_chance and (matched["low"] <= 0.5 or matched["value"] < auc["value"] - 0.05):
        verdict = "not shown to be better than chance" if matched["low"] <= 0.5 else "the fairer figure for the voice"
        found.append(f"Among people of one sex and like age, the AUC is {with_interval(matched)}: {verdict}.")
    gain = confounds.get("age_sex_and_voice", {}).get("gain")
    if gain and confounds["age_and_sex"]["auc"]["low"] > 0.5 and gain["low"] <= 0:
        found.append(f"The voice is not shown to add to age and sex: the AUC changes by {with_interval(gain, 3)}.")
    shuffled = confounds["shuffled_labels"]["auc"]
    if shuffled["low"] > 0.5 and shuffled["value"] > 0.6:
        found.append(f"Shuffled labels reach AUC {with_interval(shuffled)}, so luck alone goes far in this corpus.")
    if shared := results["speaker_ids_in_both"]:
        found.append(
            f"{shared} speaker IDs occur in both corpora. If they are the same people, this test is not external."
        )
    name, fewest = min(results["speakers"].items(), key=lambda item: item[1])
    if fewest < FEW_SPEAKERS:
        found.append(f"Only {fewest} {name} speakers were tested, so every figure is very uncertain.")
    return found


def with_interval(estimate: dict[str, float], digits: int = 2) -> str:
    return "{value:.{0}f} (95% interval {low:.{0}f} to {high:.{0}f})".format(digits, **estimate)
