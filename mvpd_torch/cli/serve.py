import argparse
import logging
import os
import secrets
from contextlib import suppress
from importlib.util import find_spec

import platformdirs

from mvpd_torch.cli.startup import import_quickly
from mvpd_torch.errors import MvpdError
from mvpd_torch.progress import log
from mvpd_torch.report.text import printable


def run(arguments: argparse.Namespace) -> int:
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise MvpdError('serve needs its extra: run `make serve`, or `pip install ".[serve]"` in the project\'s folder')
    if arguments.demo and arguments.model:
        raise MvpdError("--demo stands in for a model, so it does not go with --model")
    import_quickly("mvpd_torch.web.app")
    from mvpd_torch.clinic.clinic import Clinic
    from mvpd_torch.web.app import create_app
    from mvpd_torch.web.server import listen

    listener = listen(arguments.host, arguments.port, arguments.cert, arguments.key)
    with listener.socket:
        clinic = Clinic(
            # The user's own data folder: no clone, `git clean` or working folder can lose it or publish it.
            arguments.folder or platformdirs.user_data_path("mvpd_torch") / "clinic",
            arguments.model,
            arguments.severity,
            demo=arguments.demo or not (arguments.folder or arguments.model),
            device=arguments.device,
            encoder=arguments.encoder,
        )
        token, detector = os.environ.get("MVPD_TOKEN", "").strip() or secrets.token_urlsafe(24), clinic.detector
        log.info("Recordings are kept in %s", clinic.folder.path)
        if not detector:
            log.info("There is no model yet. The page collects visits, and then trains the first one.")
        elif detector.card.synthetic:
            log.info("The model is SYNTHETIC: it learned generated voices, and says nothing about real people.")
        log.info("Open this address in a browser, and keep it to yourself. Ctrl-C stops the server.")
        log.setLevel(logging.WARNING)  # the commands' messages name people and their files
        print(printable(listener.address(token)), flush=True)
        try:
            with suppress(KeyboardInterrupt):
                listener.server(create_app(clinic, token, arguments.host)).run([listener.socket])
        finally:
            clinic.jobs.stop()
    return 0
