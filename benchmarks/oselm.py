"""The OSELM against its peers in float64, with the same weights and with results checked for agreement."""

import argparse
import statistics
import warnings
from functools import partial

import numpy as np
import torch

from benchmarks.peers import Hpelm, Pyoselm, Pyrcn, Textbook
from benchmarks.timing import CPU, mean_time
from mvpd_torch import OSELM
from mvpd_torch.nn.left_out import over_sizes

INPUTS, OUTPUTS = 40, 2
UNITS, CHUNKS = (100, 500, 1000, 2000), (1, 16, 128, 1024, 4096)


def data(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.random.default_rng(rows).normal(size=(rows, INPUTS)) * (3 / INPUTS) ** 0.5
    return x, np.sin(3 * x[:, :OUTPUTS])


def require_agreement(ours: object, theirs: object) -> None:
    ours, theirs = (torch.as_tensor(result).cpu() for result in (ours, theirs))
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=0)


def step(model: object, x: object, targets: object) -> object:
    model.partial_fit(x, targets)
    return model(x[:1])


def chunk_updates(device: torch.device) -> None:
    """On CUDA the rivals are the textbook update there, and our own on the CPU."""
    print("`partial_fit` and one prediction: our time, and how many times longer the fastest peer takes\n")
    print("| Units | " + " | ".join(f"{rows} rows" for rows in CHUNKS) + " |\n" + "|---" * (len(CHUNKS) + 1) + "|")
    ratios = []
    for units in UNITS:
        cells = []
        for rows in CHUNKS:
            arrays, ours = data(rows), OSELM(INPUTS, units, OUTPUTS).to(device)
            tensors = [torch.from_numpy(array).to(device) for array in arrays]
            if device.type == "cpu":
                peers = {kind.__name__: (kind(ours), arrays) for kind in (Hpelm, Pyoselm, Pyrcn)}
                if rows > 2 * units:  # it inverts a rows × rows matrix, for seconds a chunk
                    del peers["Pyoselm"]
            else:
                on_cpu = OSELM(INPUTS, units, OUTPUTS), [tensor.cpu() for tensor in tensors]
                peers = {"textbook": (Textbook(ours), tensors), "our CPU": on_cpu}
            expected = step(ours, *tensors)
            for peer, chunk in peers.values():
                require_agreement(expected, step(peer, *chunk))
            own = mean_time(partial(step, ours, *tensors), device, 0.4)
            times = {name: mean_time(partial(step, peer, *chunk), device, 0.4) for name, (peer, chunk) in peers.items()}
            fastest = min(times, key=times.__getitem__)
            ratios.append(times[fastest] / own)
            cells.append(f"{1000 * own:.3g} ms, {ratios[-1]:.1f}× {fastest.lower()}")
        print(f"| {units} | {' | '.join(cells)} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}×, least {min(ratios):.2f}×\n")


def whole_fits(device: torch.device) -> None:
    x, targets = data(100_000)
    tensors = [torch.from_numpy(array).to(device) for array in (x, targets)]
    for units in (100, 500, 1000):
        ours = OSELM(INPUTS, units, OUTPUTS).to(device)
        own = mean_time(partial(ours.fit, *tensors), device)
        line = f"`fit`, 100,000 rows, {units} units: {own:.3f} s"
        if device.type == "cpu":
            peer = Hpelm(ours)
            theirs = mean_time(partial(peer.fit, x, targets))
            require_agreement(ours(tensors[0][:100]), peer(x[:100]))
            line += f", {theirs / own:.1f}× hpelm"
        print(line, flush=True)


def twenty_sizes(device: torch.device) -> None:
    """We give every row's left-out score at each size; hpelm is timed for its fits alone."""
    x, targets = data(1200)
    sizes = list(range(50, 1001, 50))
    inputs, wanted = (torch.from_numpy(array).to(device) for array in (x, targets))
    largest = OSELM(INPUTS, sizes[-1], OUTPUTS).to(device)
    shared = wanted, inputs.new_ones(1200), torch.arange(1200, device=device), torch.tensor(sizes, device=device)

    def scores() -> torch.Tensor:
        return over_sizes(largest.activations(inputs), *shared, 1.0)

    own = mean_time(scores, device)
    line = f"Left-out scores for 20 sizes, 1,200 rows: {1000 * own:.0f} ms"
    if device.type == "cpu":
        peers = [Hpelm(OSELM(INPUTS, size, OUTPUTS)) for size in sizes]
        theirs = mean_time(lambda: [peer.fit(x[1:], targets[1:]) for peer in peers])
        require_agreement(scores()[:, 0], np.concatenate([peer(x[:1]) for peer in peers]))
        line += f", {theirs / own:.1f}× hpelm"
    print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default=CPU)
    device = parser.parse_args().device
    warnings.simplefilter("ignore")
    print(f"{device}, {torch.get_num_threads()} threads\n")
    chunk_updates(device)
    whole_fits(device)
    twenty_sizes(device)


if __name__ == "__main__":
    main()
