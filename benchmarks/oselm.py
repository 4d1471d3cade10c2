"""The OSELM against its peers in float64, with the same weights and with results checked for agreement."""

import argparse
import statistics
import warnings
from functools import partial

import numpy as np
import torch

from benchmarks.peers import Hpelm, Pyoselm, Pyrcn, Textbook
from benchmarks.timing import CPU, race
from mvpd_torch import OSELM
from mvpd_torch.nn.left_out import over_sizes

INPUTS, OUTPUTS = 40, 2
UNITS, CHUNKS = (100, 500, 1000, 2000), (1, 16, 32, 128, 1024, 4096)
SHAPES = [(units, rows) for units in UNITS for rows in CHUNKS if rows != 32 or units in (100, 2000)]


def data(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.random.default_rng(rows).normal(size=(rows, INPUTS)) * (3 / INPUTS) ** 0.5
    return x, np.sin(3 * x[:, :OUTPUTS])


def require_agreement(ours: object, theirs: object) -> None:
    ours, theirs = (torch.as_tensor(result).cpu() for result in (ours, theirs))
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)


def step(model: object, x: object, targets: object) -> object:
    model.partial_fit(x, targets)
    return model(x[:1])


def chunk_update(units: int, rows: int, device: torch.device) -> tuple[float, str, float]:
    """On CUDA the rivals are the textbook update there, and our own on the CPU."""
    arrays, ours = data(rows), OSELM(INPUTS, units, OUTPUTS).to(device)
    tensors = [torch.from_numpy(array).to(device) for array in arrays]
    if device.type == "cpu":
        # pyoselm inverts a rows × rows matrix, which takes seconds for a large chunk.
        kinds = (Hpelm, Pyrcn, Pyoselm) if rows < units else (Hpelm, Pyrcn)
        peers = {kind.__name__.lower(): partial(step, kind(ours), *arrays) for kind in kinds}
    else:
        on_cpu = partial(step, OSELM(INPUTS, units, OUTPUTS), *(tensor.cpu() for tensor in tensors))
        peers = {"textbook": partial(step, Textbook(ours), *tensors), "our CPU": on_cpu}
    expected = step(ours, *tensors)
    for peer in peers.values():
        require_agreement(expected, peer())
    return race(partial(step, ours, *tensors), peers, device)


def chunk_updates(device: torch.device, sizes: list[int]) -> None:
    print("`partial_fit` and one prediction: our time, and how many times longer the fastest peer takes\n")
    headings = " | ".join(f"{rows} row{'s' * (rows > 1)}" for rows in CHUNKS)
    print(f"| Units | {headings} |\n" + "|---" * (len(CHUNKS) + 1) + "|")
    ratios = []
    for units in sizes:
        cells = dict.fromkeys(CHUNKS, "")
        for rows in (rows for rows in CHUNKS if (units, rows) in SHAPES):
            own, peer, theirs = chunk_update(units, rows, device)
            ratios.append(theirs / own)
            cells[rows] = f"{1000 * own:.3g} ms, {ratios[-1]:.1f}× {peer}"
        print(f"| {units} | {' | '.join(cells.values())} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}×, least {min(ratios):.2f}×\n")


def whole_fits(device: torch.device) -> None:
    x, targets = data(30_000)
    tensors = [torch.from_numpy(array).to(device) for array in (x, targets)]
    for units in (100, 500):
        ours = OSELM(INPUTS, units, OUTPUTS).to(device).fit(*tensors)
        peer = Hpelm(ours)
        peer.fit(x, targets)
        require_agreement(ours(tensors[0][:100]), peer(x[:100]))
        own, _, theirs = race(partial(ours.fit, *tensors), {"hpelm": partial(peer.fit, x, targets)}, device)
        print(f"`fit`, 30,000 rows, {units} units: {own:.3f} s, {theirs / own:.1f}× hpelm", flush=True)


def twenty_sizes(device: torch.device) -> None:
    """We give every row's left-out score at each size; hpelm is timed for its fits alone."""
    x, targets = data(1200)
    sizes = list(range(50, 1001, 50))
    inputs, wanted = (torch.from_numpy(array).to(device) for array in (x, targets))
    largest = OSELM(INPUTS, sizes[-1], OUTPUTS).to(device)
    shared = wanted, inputs.new_ones(1200), torch.arange(1200, device=device), torch.tensor(sizes, device=device)

    def scores() -> torch.Tensor:
        return over_sizes(largest.activations(inputs), *shared, 1.0)

    peers = [Hpelm(OSELM(INPUTS, size, OUTPUTS)) for size in sizes]

    def fits() -> None:
        for peer in peers:
            peer.fit(x[1:], targets[1:])

    fits()
    require_agreement(scores()[:, 0], np.concatenate([peer(x[:1]) for peer in peers]))
    own, _, theirs = race(scores, {"hpelm": fits}, device)
    print(f"Left-out scores for 20 sizes, 1,200 rows: {1000 * own:.0f} ms, {theirs / own:.1f}× hpelm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default=CPU)
    parser.add_argument("--units", type=int, nargs="+", choices=UNITS, help="time only the chunks of these sizes")
    arguments = parser.parse_args()
    device = arguments.device
    warnings.simplefilter("ignore")
    print(f"{device}, {torch.get_num_threads()} threads\n")
    chunk_updates(device, arguments.units or list(UNITS))
    if not arguments.units:
        whole_fits(device)
        twenty_sizes(device)


if __name__ == "__main__":
    main()
