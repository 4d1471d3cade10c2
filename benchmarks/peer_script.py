"""The paper's recipe as one would write it with librosa and pyoselm: `python peer_script.py MANIFEST`."""

import csv
import sys
from pathlib import Path

import librosa
import numpy as np
from pyoselm import OSELMClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler


def mean_mfcc(file: Path) -> np.ndarray:
    samples = librosa.effects.preemphasis(librosa.load(file, sr=16000)[0], coef=0.95)
    framing = {"n_fft": 512, "win_length": 400, "hop_length": 160, "window": "hamming"}
    return librosa.feature.mfcc(y=samples, sr=16000, n_mfcc=13, n_mels=40, htk=True, **framing).mean(axis=1)


manifest = Path(sys.argv[1])
rows = list(csv.DictReader(manifest.read_text().splitlines()))
x = np.array([mean_mfcc(manifest.parent / row["path"]) for row in rows], dtype=float)
y = np.array([row["diagnosis"] != "normal" for row in rows], dtype=int)
x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
scaler, model = StandardScaler().fit(x_train), OSELMClassifier(n_hidden=100, use_woodbury=True)
for chunk in np.split(np.arange(len(y_train)), range(200, len(y_train), 32)):
    model.partial_fit(scaler.transform(x_train[chunk]), y_train[chunk])
print(model.score(scaler.transform(x_test), y_test))
