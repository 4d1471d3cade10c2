import argparse

from mvpd_torch.cli.console import show
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import listing
from mvpd_torch.workflows.forget import forget


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.speaker) > 1:
        raise MvpdError("forget takes one --speaker at a time")
    erasure = forget(arguments.run, arguments.speaker[0], arguments.data)
    erased = [f"{name}: {count}" for name, count in erasure.counts.items()]
    beyond = [
        *(f"the audio file {file}" for file in erasure.audio),
        *(
            f"the speaker {other}, who may be the same person; forget that ID too if so"
            for other in erasure.linked_speakers
        ),
        "their rows in your manifests and keys",
        "copies and backups of the model or the run, other runs and sweep jobs, and pages from predict --report",
        *(f"{path}, which is no part of the run" for path in erasure.foreign_files),
    ]
    show(
        f"Erased:{listing(erased)}",
        "The model was fitted anew without them. A scrambled code (salted hash) stays, so that `update` skips them.",
        f"This command cannot reach the following, so erase them yourself:{listing(beyond, len(erasure.audio) + 30)}",
    )
    return 0
