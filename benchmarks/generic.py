"""The vector kernels on this processor and on Numba's generic target, which stands in for Arm.

That target has vectors of four floats and no masks. The plain loop uses no masks on either side, so it
shows what the narrower vectors explain.
"""

import json
import os
from pathlib import Path
from unittest import mock

import numba
import numpy as np

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, python, timed
from hoplearn.core.products import multiply


@numba.njit(fastmath=True)
def plain_product(indptr, indices, values, dense):
    out = np.zeros((len(indptr) - 1, dense.shape[1]), np.float32)
    for row in range(len(out)):
        total = out[row]
        for entry in range(indptr[row], indptr[row + 1]):
            source, value = dense[indices[entry]], values[entry]
            for column in range(len(total)):
                total[column] += value * source[column]
    return out


def seconds():
    graph = hl.read_graph(DATA / "ego-facebook/facebook_combined.txt")
    matrix = graph.adjacency.astype(np.float32)
    wide, narrow = (np.ones((graph.n_nodes, width), np.float32) for width in (128, 7))
    jobs = {
        "Sparse product, 128 columns, plain loop": (
            lambda: plain_product(matrix.indptr, matrix.indices, matrix.data, wide),
            50,
        ),
        "Sparse product, 128 columns": (lambda: multiply(matrix, wide), 50),
        "Sparse product, 7 columns": (lambda: multiply(matrix, narrow), 50),
        "Default embedding": (lambda: hl.SpectralEmbedding(random_state=0).fit(graph), 5),
        "DeepWalk": (lambda: hl.DeepWalk(random_state=0).fit(graph), 2),
    }
    return {what: timed(*job)[0] for what, job in jobs.items()}


def in_new_process(**variables):
    with mock.patch.dict(os.environ, variables | {"PYTHONPATH": str(Path.cwd())}):
        return json.loads(python("-m", __name__).out)


def speed():
    native = in_new_process()
    generic = in_new_process(NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(SCRATCH / "generic-kernels"))
    for what, own in native.items():
        yield {
            "On ego-Facebook": what,
            "Milliseconds": 1000 * own,
            "On the generic target": 1000 * generic[what],
            "Times as long": f"{generic[what] / own:.1f}x",
        }


if __name__ == "__main__":
    print(json.dumps(seconds()))
