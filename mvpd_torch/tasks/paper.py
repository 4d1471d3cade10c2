"""The paper's three tasks."""

from mvpd_torch.tasks.two_classes import TwoClasses

_STRUCTURAL = ["malignant", "premalignant", "benign", "inflammatory"]
_NON_STRUCTURAL = ["functional", "neurogenic"]
_DYSPHONIC = [*_STRUCTURAL, *_NON_STRUCTURAL, "unspecified"]

PAPER_TASKS = {
    task.name: task
    for task in (
        TwoClasses("detection", "diagnosis", ["normal", "dysphonic"], [["normal"], _DYSPHONIC]),
        TwoClasses("structural", "diagnosis", ["non-structural", "structural"], [_NON_STRUCTURAL, _STRUCTURAL]),
        TwoClasses("malignancy", "diagnosis", ["benign", "malignant"], [["benign"], ["malignant"]]),
    )
}
