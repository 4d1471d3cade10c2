"""A real server in a thread, and a real Chromium whose microphone is a file."""

import shutil
import threading
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from mvpd_torch.web.app import create_app
from mvpd_torch.web.server import listen
from tests.serving import TOKEN

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def serving(clinic, port=0):
    """The address, with its token."""
    listener = listen("127.0.0.1", port)
    server = listener.server(create_app(clinic, TOKEN))
    thread = threading.Thread(target=server.run, args=([listener.socket],))
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        yield listener.address(TOKEN)
    finally:
        server.should_exit = True
        thread.join()
        clinic.jobs.stop()


@contextmanager
def browsing(microphone=None, allowed=True, **options):
    """A tab. It fails the test if a script breaks, or anything is asked of another host."""
    flags = ["--use-fake-ui-for-media-stream" if allowed else "--use-fake-ui-for-media-stream=deny", "--disable-quic"]
    if microphone:
        flags += ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={microphone}%noloop"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as browser:
        page, faults, own = browser.new_context(**options).new_page(), [], ("http://127.0.0.1:", "data:", "blob:")
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield page
        assert not faults
