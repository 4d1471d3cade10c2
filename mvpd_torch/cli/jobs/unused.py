"""Which settings a command has no use for. To ignore one would leave its user believing that it took effect."""

from collections.abc import Callable
from fnmatch import fnmatch
from typing import Any

Values = Callable[[str], list[Any]]  # from a key to the values that the jobs give it

_ONLY_FOR = {  # the first pattern that matches a key names the commands that use it
    "data.chunk_size": ("train",),
    "split.test_fraction": ("train",),
    "evaluation.resamples": ("train", "evaluate"),
    "evaluation.*": ("evaluate",),
    "data.max_refused": ("train", "evaluate"),
    "data.screen_controls": ("train", "evaluate"),
    "data.*": ("train", "evaluate", "features"),
    "features.*": ("train", "evaluate", "features"),
    "trainer.threads": ("train", "evaluate", "features"),
    "*": ("train", "evaluate"),
}


def why_unused(command: str, key: str, values: Values) -> str | None:
    """Why no job of the command would use this setting, or None if one would."""
    users = next(commands for pattern, commands in _ONLY_FOR.items() if fnmatch(key, pattern))
    if command not in users:
        return f"it is a setting of {' and '.join(users)}, and {command} does not use it"
    if key == "split.test_fraction" and None not in values("split.test_from"):
        return "split.test_from already decides who is tested"
    if key == "model.steadiness" and set(values("augmentation.copies")) == {0}:
        return "it weighs the edited copies, and augmentation.copies is 0"
    return None
