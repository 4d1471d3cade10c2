import argparse
from collections import Counter

import numpy as np

from mvpd_torch.cli.arguments import data_settings
from mvpd_torch.cli.console import show
from mvpd_torch.config import Config, DataConfig
from mvpd_torch.corpus.sources.manifest import manifest_text
from mvpd_torch.corpus.traits import UNKNOWN
from mvpd_torch.dataset.identity import speaker_conflicts
from mvpd_torch.errors import MvpdError
from mvpd_torch.files import write_atomically
from mvpd_torch.progress import listing, log
from mvpd_torch.reasons import Refusal
from mvpd_torch.report.text import counted, marked, table
from mvpd_torch.tasks import MIN_SPEAKERS
from mvpd_torch.workflows.inspect import Inspection, inspect

LISTED = 200  # lines under each heading


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.copy_to) != bool(arguments.key):
        raise MvpdError("--copy-to and --key go together: the key links the copies to your patients")
    if arguments.manifest and arguments.manifest.exists():
        raise MvpdError(f"--manifest {arguments.manifest} already exists; name a new file")
    config = Config(arguments.task or "detection", data=DataConfig(**data_settings(arguments)))
    if arguments.copy_to:
        from mvpd_torch.workflows.anonymise import anonymise

        found, count = anonymise(arguments.data, arguments.copy_to, arguments.key, config)
        log.info("Copied %d recording(s) to %s. Keep %s apart from them.", count, arguments.copy_to, arguments.key)
    else:
        found = inspect(arguments.data, config)
    show(_overview(found), _equipment(found), _tasks(found), *_problems(found))
    if arguments.manifest:
        write_atomically(arguments.manifest, manifest_text([row for row, _ in found.usable], arguments.manifest.parent))
        log.info("Wrote %s", arguments.manifest)
    return 0


def _overview(found: Inspection) -> str:
    visits = found.dataset.visits
    counts = (
        f"{len(found.usable)} usable recordings of {len({v.person for v in visits})} speakers, in {len(visits)} visits"
    )
    lines = [marked(counts, found.dataset.synthetic)]
    for trait, tally in found.tallies().items():
        if set(tally) - {UNKNOWN}:
            lines.append(f"  {trait:<12} {', '.join(f'{value}: {count}' for value, count in tally.items())}")
    if found.usable:
        seconds = np.percentile([properties.seconds for _, properties in found.usable], [0, 50, 100])
        lines.append("  {:<12} shortest {:.2f} s, median {:.2f} s, longest {:.2f} s".format("duration", *seconds))
    return "\n".join(lines)


def _equipment(found: Inspection) -> str:
    if not (counts := found.equipment_by_diagnosis()):
        return ""
    diagnoses = list(found.tallies()["diagnosis"])
    rows = ([name, *(counts[name][diagnosis] for diagnosis in diagnoses)] for name in sorted(counts))
    title = "The equipment varies. If it goes with the diagnosis, a model can learn it in place of the voice."
    return f"{title}\n{table(['Recordings', *diagnoses], rows)}"


def _tasks(found: Inspection) -> str:
    counts = found.speakers_by_task()
    rows = ([name, counted(c), "yes" if min(c.values()) >= MIN_SPEAKERS else "no"] for name, c in counts.items())
    return table(["Task", "Speakers", "Supported"], rows)


def _problems(found: Inspection) -> list[str]:
    dataset, rows = found.dataset, found.dataset.admission.details
    refused = [e for e in dataset.excluded if e.reason.kind in set(Refusal)]
    listed = Counter(row.diagnosis or UNKNOWN for row in rows if not row.ruled_out)
    lost = Counter(e.recording.diagnosis or UNKNOWN for e in refused)
    shares = ", ".join(f"{count} of {listed[name]} {name}" for name, count in lost.items())
    ruled_out = Counter(row.ruled_out.kind for row in rows if row.ruled_out)
    copies = (
        f"{rows[c.first].path} and {rows[c.second].path}{'' if c.whole else ' (in part)'}"
        for c in dataset.identity.duplicates
    )
    sections = {
        "Excluded by the corpus's rules": [f"{kind}: {count}" for kind, count in ruled_out.items()],
        "Files that belong to no speaker": [str(e) for e in dataset.excluded if not e.recording.speaker],
        f"Refused ({shares})": list(map(str, refused)),
        "Left out": [
            str(e) for e in dataset.excluded if not e.recording.ruled_out and e.reason.kind not in set(Refusal)
        ],
        "Cautions": [f"{row.path}: {caution}" for row, properties in found.usable for caution in properties.cautions],
        "Duplicates: the same audio twice": list(copies),
        "Conflicting details under one ID, kept as one speaker": speaker_conflicts(rows),
    }
    problems = [f"{heading}:{listing(lines, LISTED)}" for heading, lines in sections.items() if lines]
    return problems or ["No exclusions, refusals, duplicates or conflicts."]
