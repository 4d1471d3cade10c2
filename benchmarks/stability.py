"""A million single-row updates on collinear features: is P still sound, and the model still the batch solution?"""

import time

import numpy as np
import torch

from mvpd_torch import OSELM

ROWS, UNITS, RIDGE, BLOCK = 1_000_000, 100, 1e-3, 10_000


def main() -> None:
    random = np.random.default_rng(0)
    mixing = random.normal(size=(3, 20)) / 3  # 20 columns of rank 3
    model = OSELM(20, UNITS, 1, RIDGE)
    triangle = np.c_[RIDGE**0.5 * np.eye(UNITS), np.zeros(UNITS)]  # the reference: a running QR of [H T]
    start = time.perf_counter()
    for _ in range(ROWS // BLOCK):
        x = torch.from_numpy(random.normal(size=(BLOCK, 3)) @ mixing)
        targets = x[:, :1].sin() + torch.from_numpy(random.normal(0, 0.1, (BLOCK, 1)))
        for row, target in zip(x.split(1), targets.split(1), strict=True):
            model.partial_fit(row, target)
        triangle = np.linalg.qr(np.r_[triangle, np.c_[model.activations(x), targets]], "r")[:UNITS]
    batch = np.linalg.solve(triangle[:, :UNITS], triangle[:, UNITS:])
    error = np.abs(model(x).numpy() - model.activations(x).numpy() @ batch).max()
    asymmetry, lowest = (model.P - model.P.T).abs().max() / model.P.abs().max(), torch.linalg.eigvalsh(model.P)[0]
    print(f"{ROWS:,} updates of {UNITS} units with ridge {RIDGE} in {time.perf_counter() - start:.0f} s")
    print(f"Relative asymmetry of P {asymmetry:.0e}, smallest eigenvalue {lowest:.1e}, largest error {error:.0e}")
    if not (asymmetry < 1e-12 and lowest > 0 and error < 1e-6):
        raise SystemExit("The recursion has drifted")


if __name__ == "__main__":
    main()
