"""`POST /api/predict` on a warm server: a visit of three synthetic takes of 5 s at 44.1 kHz, with the default model."""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import httpx

from benchmarks.processes import MVPD, corpus, cost

CALLS, CALLERS = 40, 8


def processor_seconds(process: int) -> float:
    """Of all its threads. It needs Linux."""
    fields = Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main(scratch: Path) -> None:
    manifest = corpus("serve", [5] * 30, 30)
    cost(*MVPD, "train", "--data", manifest, "--out", scratch / "run")
    files = [("files", (manifest.parent / f"{number}.wav").read_bytes()) for number in range(3)]
    command = [*MVPD, "serve", scratch / "clinic", "--model", scratch / "run", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            address, token = server.stdout.readline().strip().split("?token=")
            client = httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, trust_env=False)

            def call(_: int) -> float:
                start = time.perf_counter()
                assert client.post("/api/predict", files=files, timeout=60).json()["probability"] is not None
                return time.perf_counter() - start

            call(0)
            print(
                "| Callers at once | Median wait | Longest wait | Server's processor time a call |\n|---|---|---|---|"
            )
            for callers in (1, CALLERS):
                before = processor_seconds(server.pid)
                with ThreadPoolExecutor(callers) as pool:
                    waits = list(pool.map(call, range(CALLS)))
                times = median(waits), max(waits), (processor_seconds(server.pid) - before) / CALLS
                print(f"| {callers} | " + " | ".join(f"{1000 * seconds:.0f} ms" for seconds in times) + " |")
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
