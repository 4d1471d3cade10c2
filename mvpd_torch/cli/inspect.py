import argparse
from collections import Counter

import numpy as np

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.console import show
from mvpd_torch.config import DataConfig
from mvpd_torch.corpus.manifest import manifest_text
from mvpd_torch.corpus.sources import speaker_conflicts
from mvpd_torch.corpus.tasks import MIN_SPEAKERS, TASKS
from mvpd_torch.errors import MvpdError
from mvpd_torch.evaluation.subgroups import UNKNOWN, count_speakers
from mvpd_torch.files import write_atomically
from mvpd_torch.progress import listing, log
from mvpd_torch.report.text import counted, table
from mvpd_torch.workflows.inspection import Inspection, inspect

LISTED = 200  # lines under each heading


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.copy_to) != bool(arguments.key):
        raise MvpdError("--copy-to and --key go together: the key links the copies to your patients")
    if arguments.manifest and arguments.manifest.exists():
        raise MvpdError(f"--manifest {arguments.manifest} already exists; name a new file")
    found = inspect(DataConfig(**data_settings(arguments)))
    show(_overview(found), _tasks(found), *_problems(found))
    if arguments.manifest:
        write_atomically(arguments.manifest, manifest_text(found.accepted, arguments.manifest.parent))
        log.info("Wrote %s", arguments.manifest)
    if arguments.copy_to:
        from mvpd_torch.workflows.anonymise import anonymise

        count = anonymise(found, arguments.copy_to, arguments.key, arguments.channel)
        log.info("Copied %d recording(s) to %s. Keep %s apart from them.", count, arguments.copy_to, arguments.key)
    return 0


def _overview(found: Inspection) -> str:
    synthetic = " (SYNTHETIC voices)" * found.corpus.synthetic
    lines = [f"{len(found.accepted)} usable recordings of {count_speakers(found.accepted)} speakers{synthetic}"]
    for trait, tally in found.tallies().items():
        if set(tally) - {UNKNOWN}:
            lines.append(f"  {trait:<12} {', '.join(f'{value}: {count}' for value, count in tally.items())}")
    if found.facts:
        seconds = np.percentile([facts.seconds for facts in found.facts], [0, 50, 100])
        lines.append("  {:<12} shortest {:.2f} s, median {:.2f} s, longest {:.2f} s".format("duration", *seconds))
    return "\n".join(lines)


def _tasks(found: Inspection) -> str:
    counts = {name: task.speakers(found.accepted) for name, task in TASKS.items()}
    rows = ([name, counted(c), "yes" if min(c.values()) >= MIN_SPEAKERS else "no"] for name, c in counts.items())
    return table(["Task", "Speakers", "Supported"], rows)


def _problems(found: Inspection) -> list[str]:
    listed, refused = (Counter(row.diagnosis for row in rows) for rows in (found.corpus.recordings, found.refused))
    shares = ", ".join(f"{count} of {listed[name]} {name}" for name, count in refused.items())
    excluded = found.corpus.excluded
    sections = {
        "Excluded by the corpus's rules": [f"{kind}: {n}" for kind, n in Counter(e.kind for e in excluded).items()],
        "Files that belong to no speaker": [f"{e.path}: {e.reason}" for e in excluded if not e.speaker],
        f"Refused ({shares})": [f"{e.path}: {e.reason}" for e in found.refused],
        "Cautions": [f"{r.path}: {c}" for r, f in zip(found.accepted, found.facts, strict=True) for c in f.cautions],
        "Duplicates: the same audio twice": [f"{a.path} and {b.path}" for a, b in found.duplicates()],
        "Conflicting details under one ID, kept as one speaker": speaker_conflicts(found.corpus.recordings),
    }
    problems = [f"{heading}:{listing(lines, LISTED)}" for heading, lines in sections.items() if lines]
    return problems or ["No exclusions, refusals, duplicates or conflicts."]
