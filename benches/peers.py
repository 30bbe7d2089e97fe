"""Time one function on the arrays in a folder: ``peers.py FOLDER FUNCTION SECONDS CALLS``.

Prints the seconds of each call as JSON, and leaves the result in ``answer.npy``.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse
import spams

THREADS = int(os.environ["OMP_NUM_THREADS"])


def spams_nnls(a, b):
    return spams.lasso(b, D=a, lambda1=0, pos=True, mode=2, numThreads=THREADS)


def spams_simplex(a, b):
    return spams.decompSimplex(b, a, numThreads=THREADS)


def numpy_spa(a, b):
    scores = np.einsum("ij,ij->j", b, b)
    basis = np.empty((len(b), 0))
    picks = []
    for _ in range(a.shape[1]):
        picks.append(np.argmax(scores))
        direction = b[:, picks[-1]] - basis @ (basis.T @ b[:, picks[-1]])
        basis = np.column_stack([basis, direction / np.linalg.norm(direction)])
        scores -= (basis[:, -1] @ b) ** 2
    return picks


def main():
    folder, function = Path(sys.argv[1]), globals()[sys.argv[2]]
    seconds, calls = float(sys.argv[3]), int(sys.argv[4])
    a, b = np.load(folder / "a.npy"), np.load(folder / "b.npy")
    answer = function(a, b)
    times, begun = [], time.perf_counter()
    while time.perf_counter() - begun < seconds or len(times) < calls:
        start = time.perf_counter()
        function(a, b)
        times.append(time.perf_counter() - start)
    answer = answer.toarray() if scipy.sparse.issparse(answer) else answer
    np.save(folder / "answer.npy", np.asarray(answer, dtype=float))
    print(json.dumps(times))


if __name__ == "__main__":
    main()
