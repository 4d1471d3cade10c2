"""Learning from a ledger's stored features, for `update` and `forget`."""

import time
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from mvpd_torch.evaluation.results import Results
from mvpd_torch.nn.classifier import Classifier
from mvpd_torch.report.dashboard import Dashboard, open_dashboard
from mvpd_torch.storage.ledger import Ledger
from mvpd_torch.training.fitting import prepare
from mvpd_torch.training.stream import Chunks, Learner, initial_rows
from mvpd_torch.workflows.outputs import write_run


def refit(folder: Path, ledger: Ledger) -> Results:
    """Make every choice anew, learn all training rows as `train` would, and write the run to `folder`."""
    fit = prepare(ledger.train.rows, ledger.config.model, ledger.config.seed)
    with open_dashboard(folder, ledger.synthetic) as dashboard:
        columns = ledger.train.rows.tensors()
        ledger, seconds = stream(fit.classifier, columns, ledger, dashboard, initial_rows(fit.classifier))
        return write_run(folder, ledger, fit, dashboard, seconds)


def stream(
    classifier: Classifier,
    columns: tuple[Tensor, Tensor, Tensor],
    ledger: Ledger,
    dashboard: Dashboard,
    first_rows: int = 0,
) -> tuple[Ledger, float]:
    """Learn features, labels and weights in chunks. Returns the ledger with its curves' new end, and the seconds."""
    chunks = Chunks(columns, ledger.config.data.chunk_size, ledger.config.seed, first_rows)
    learner, step, start = (Learner(classifier, ledger.test.rows, len(chunks)), ledger.step, time.perf_counter())
    for chunk in chunks:
        step += len(chunk.indices)
        dashboard.scalars(learner.learn(chunk), step)
    return replace(ledger, step=step), time.perf_counter() - start
