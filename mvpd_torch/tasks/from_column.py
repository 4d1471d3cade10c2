"""From the settings and the values in a column to a task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mvpd_torch.config import Config
from mvpd_torch.corpus.opening import column_named
from mvpd_torch.corpus.recording import DIAGNOSIS_CODES, Recording
from mvpd_torch.corpus.tables.cells import as_number, value_key
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import log
from mvpd_torch.tasks.number import Number
from mvpd_torch.tasks.paper import PAPER_TASKS
from mvpd_torch.tasks.several_classes import SeveralClasses
from mvpd_torch.tasks.task import MIN_SPEAKERS, Task, is_unknown
from mvpd_torch.tasks.two_classes import TwoClasses

MAX_CLASSES = 30
_NEGATIVE = ("normal", "healthy", "control", "controls", "hc", "no", "n", "false", "negative", "absent", "none", "-")
_PAPER_ORDER = list(DIAGNOSIS_CODES.values())


def own_column(config: Config) -> str | None:
    """The column that `task` names, or None for one of the paper's tasks."""
    if config.task in PAPER_TASKS and config.positive is None and config.task_type == "auto":
        return None
    return column_named(config.task, config.data)


def infer_task(config: Config, recordings: Sequence[Recording]) -> Task:
    """It says what it has inferred, and raises if a setting does not fit that kind of task."""
    column = own_column(config)
    task = PAPER_TASKS[config.task] if column is None else _from_values(config, column, recordings)
    if column is not None:
        log.info("task=%s %s", task.name, _describe(task))
    only_for_two = {
        "model.sensitivity": config.model.sensitivity,
        "evaluation.prevalence": config.evaluation.prevalence,
    }
    for key, value in only_for_two.items() if not isinstance(task, TwoClasses) else ():
        if value is not None:
            raise MvpdError(f"{key} needs a task with two classes, and task={task.name} is not one; remove it")
    if isinstance(task, Number) and config.model.balance_age_sex:
        raise MvpdError(
            f"model.balance_age_sex balances classes, and task={task.name} is a number; remove it. "
            "The report gives the correlation with age and sex taken out"
        )
    return task


def revised_task(task: Task, config: Config, recordings: Sequence[Recording], fewest: int = MIN_SPEAKERS) -> Task:
    """With the classes that these rows support. One that the task already has needs only `fewest` speakers."""
    if isinstance(task, Number) or task in PAPER_TASKS.values():
        return task
    speakers, known = _speakers_by_value(task.column, recordings), {value_key(name): name for name in task.classes}
    speakers = {known.get(value_key(value), value): count for value, count in speakers.items()}
    if config.positive is not None:
        return _detection(task.name, task.column, config.positive, speakers)
    kept = {name: n for name, n in speakers.items() if n >= (fewest if name in task.classes else MIN_SPEAKERS)}
    revised = _classes(task.name, task.column, kept) if len(kept) > 1 else task
    if set(revised.classes) == set(task.classes):
        return task
    log.info("task=%s now %s", task.name, _describe(revised))
    return revised


def _from_values(config: Config, column: str, recordings: Sequence[Recording]) -> Task:
    name, speakers = config.task, _speakers_by_value(column, recordings)
    if column in ("path", "speaker", "kind", "visit", "split", "date", "start", "end", "consent"):
        raise MvpdError(f"task={name}: that column says which recording is which; name one that describes the voice")
    if not speakers:
        raise MvpdError(f"task={name}: that column is empty")
    numbers = [value for value in speakers if as_number(value) is not None]
    mostly_numbers = len(numbers) > 2 and 2 * sum(speakers[value] for value in numbers) > sum(speakers.values())
    if config.task_type == "number" or (config.task_type == "auto" and config.positive is None and mostly_numbers):
        if config.positive is not None:
            raise MvpdError("positive= names a class, so it does not go with task_type=number; remove one of them")
        task = Number(name, column)
        task.check(recordings)
        return task
    if config.positive is not None:
        return _detection(name, column, config.positive, speakers)

    common = {value: count for value, count in speakers.items() if count >= MIN_SPEAKERS}
    if not 2 <= len(common) <= MAX_CLASSES:
        raise MvpdError(
            f"task={name} needs 2 to {MAX_CLASSES} classes with at least {MIN_SPEAKERS} speakers each, and the "
            f"column has {_tally(speakers)}"
        )
    if rare := {value: count for value, count in speakers.items() if value not in common}:
        log.info("These values have fewer than %d speakers, and are left out: %s", MIN_SPEAKERS, _tally(rare))
    return _classes(name, column, common)


def _detection(name: str, column: str, positive: str, speakers: dict[str, int]) -> TwoClasses:
    """One value against the other, or against all others."""
    others = [value for value in speakers if value_key(value) != value_key(positive)]
    if len(others) == len(speakers):
        raise MvpdError(f"positive={positive} is not in the column {name}, which has {_tally(speakers)}")
    (positive,) = set(speakers) - set(others)
    task = TwoClasses(name, column, [f"not {positive}", positive], [[], [positive]])
    if rare := {value: speakers[value] for value in others if speakers[value] < MIN_SPEAKERS}:
        common = [value for value in others if value not in rare]
        if len(common) == 1:  # so a mistyped positive is not learned as the other class
            log.info("These values have fewer than %d speakers, and are left out: %s", MIN_SPEAKERS, _tally(rare))
            others = common
    return replace(task, classes=[others[0], positive], values=[others, [positive]]) if len(others) == 1 else task


def _classes(name: str, column: str, speakers: dict[str, int]) -> Task:
    def place(value: str) -> tuple:
        order = _PAPER_ORDER.index(value) if value in _PAPER_ORDER else len(_PAPER_ORDER)
        return value_key(value) not in _NEGATIVE, order, as_number(value) or 0, value_key(value)

    classes = sorted(speakers, key=place)
    if column == "diagnosis" and len(classes) > 2:
        classes = [name for name in classes if name != "unspecified"]  # it could be any of the paper's groups
    if len(classes) > 2:
        return SeveralClasses(name, column, classes, [[value] for value in classes])
    if value_key(classes[0]) not in _NEGATIVE and as_number(classes[0]) is None:
        classes.sort(key=lambda value: -speakers[value])  # the rarer one is the one to detect
    return TwoClasses(name, column, classes, [[value] for value in classes])


def _speakers_by_value(column: str, recordings: Sequence[Recording]) -> dict[str, int]:
    """Each value under its commonest spelling."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    speakers = defaultdict(set)
    for recording in recordings:
        if not recording.ruled_out and (cell := recording.cell(column)):
            spellings[value_key(cell)][" ".join(cell.split())] += 1
            speakers[value_key(cell)].add(recording.speaker_key)
    return {
        max(sorted(found), key=found.__getitem__): len(speakers[key])
        for key, found in sorted(spellings.items())
        if not is_unknown(key) or (key == "-" and "+" in spellings)
    }


def _describe(task: Task) -> str:
    if isinstance(task, Number):
        return "is taken as a number. If its values are the names of classes, set task_type=classes"
    if isinstance(task, TwoClasses):
        return f"has two classes: {task.classes[1]} is positive, and {task.classes[0]} negative. positive= changes that"
    return f"has {len(task.classes)} classes: {', '.join(task.classes)}. positive= would set one against the others"


def _tally(speakers: dict[str, int]) -> str:
    ranked = [f"{value} ({count})" for value, count in Counter(speakers).most_common()]
    return ", ".join(ranked[:10]) + (f" and {len(ranked) - 10} more" if len(ranked) > 10 else "")
