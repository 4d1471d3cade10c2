"""A clinic as its page uses it."""

import html
import io
import re
import shutil
import time
import wave

import numpy as np
from fastapi.testclient import TestClient

from mvpd_torch.clinic.clinic import Clinic
from mvpd_torch.config import AugmentationConfig, Config, EvaluationConfig, ModelConfig
from mvpd_torch.web.app import create_app
from tests.helpers import voice

TOKEN = "a token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
QUICK = Config(
    model=ModelConfig(hidden=50),
    augmentation=AugmentationConfig(0),
    evaluation=EvaluationConfig(folds=2, repeats=1, resamples=50, edited_speakers=0),
)


def wav(samples, rate=16000):
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.asarray(samples) * 32767).round().astype("<i2").tobytes())
    return content.getvalue()


def words(page):
    """A page's text, without its markup."""
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def copied(manifest, folder):
    return shutil.copytree(manifest.parent, folder)


class Desk(TestClient):
    """Calls the server in this process."""

    def __init__(self, folder, *models, **options):
        self.clinic = Clinic(folder, *models, config=QUICK, **options)
        super().__init__(create_app(self.clinic, TOKEN), "http://127.0.0.1:8765", headers=BEARER)

    def read(self, address):
        response = self.get(address, headers={"Accept": "text/html"})
        assert response.status_code == 200, words(response.text)
        return words(response.text)

    def send_form(self, address, **fields):
        response = self.post(address, data=fields)
        assert response.status_code == 200, response.text
        return response.json()["next"]

    def refusal(self, address, **fields):
        response = self.post(address, data=fields)
        assert 400 <= response.status_code < 500, response.text
        return response.json()["detail"]

    def enrol(self, speaker, **fields):
        """The address of the new visit."""
        return self.send_form("/people", speaker=speaker, consent="yes", **fields).removesuffix("/record")

    def person(self, speaker):
        return next(f"/people/{key}" for key, p in self.clinic.folder.listing().people.items() if p.name == speaker)

    def revisit(self, speaker, **fields):
        return self.send_form(f"{self.person(speaker)}/visits", consent="yes", **fields).removesuffix("/record")

    def take(self, visit, content, name="take.wav", **fields):
        return self.post(f"{visit}/takes", files={"files": (name, content)}, data=fields).json()

    def record(self, speaker, seed, severity=0.0, device="", **fields):
        """A new person with one take."""
        visit = self.enrol(speaker, **fields)
        assert self.take(visit, wav(voice(seed, severity, 0.8)), device=device)["kinds"] == ["a"]
        return visit

    def finish(self):
        """Wait for the job, which must succeed."""
        deadline = time.monotonic() + 240
        while self.clinic.jobs.busy and time.monotonic() < deadline:
            time.sleep(0.05)
        job = self.clinic.jobs.latest
        assert not job.running and job.failure is None, job
        return job.result
