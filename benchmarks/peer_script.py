"""What one would write without this package, on every core: `python peer_script.py paper|egemaps MANIFEST`.

`paper` is the paper's recipe with librosa and pyoselm. `egemaps` is openSMILE's eGeMAPS with an SVM.
"""

import csv
import os
import sys
from functools import cache
from multiprocessing import Pool
from pathlib import Path

import librosa
import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

RATE = 16000  # eGeMAPS takes little over half as long at this rate as at 44.1 kHz, resampling included


def mean_mfcc(file: Path) -> np.ndarray:
    samples = librosa.effects.preemphasis(librosa.load(file, sr=RATE)[0], coef=0.95)
    framing = {"n_fft": 512, "win_length": 400, "hop_length": 160, "window": "hamming"}
    return librosa.feature.mfcc(y=samples, sr=RATE, n_mfcc=13, n_mels=40, htk=True, **framing).mean(axis=1)


@cache
def smile():
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)


def egemaps(file: Path) -> np.ndarray:
    return smile()(librosa.load(file, sr=RATE)[0], RATE).ravel()


def oselm(x: np.ndarray, y: np.ndarray):
    from pyoselm import OSELMClassifier

    model = OSELMClassifier(n_hidden=100, use_woodbury=True)
    for chunk in np.split(np.arange(len(y)), range(200, len(y), 32)):
        model.partial_fit(x[chunk], y[chunk])
    return model


def svm(x: np.ndarray, y: np.ndarray):
    from sklearn.svm import SVC

    return SVC(class_weight="balanced").fit(x, y)


def main(recipe: str, manifest: Path) -> None:
    extract, fit = {"paper": (mean_mfcc, oselm), "egemaps": (egemaps, svm)}[recipe]
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    first, *others = (manifest.parent / row["path"] for row in rows)
    features = [extract(first)]  # forked workers then inherit what librosa loads on first use
    with Pool(os.cpu_count(), threadpool_limits, [1]) as pool:
        x = np.array(features + pool.map(extract, others, chunksize=16), dtype=float)
    y = np.array([row["diagnosis"] != "normal" for row in rows], dtype=int)
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
    scaler = StandardScaler().fit(x_train)
    print(fit(scaler.transform(x_train), y_train).score(scaler.transform(x_test), y_test))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
