"""A forest on a GPU."""

import numpy as np

from gpurec.data.rows import Array
from gpurec.kernels.cuda.jit import THREADS, cuda, kernel
from gpurec.kernels.structures import Forest


# A thread to a sample, so that neighbouring threads read neighbouring features.
@kernel
def add_leaves(forest: Forest, features: Array, sums: Array) -> None:
    first = np.int64(cuda.blockIdx.x) * THREADS + cuda.threadIdx.x
    for sample in range(first, len(sums), cuda.gridDim.x * THREADS):
        total = np.int64(0)
        for tree in range(len(forest.value)):
            node = np.int64(0)
            while forest.left[tree, node]:
                value = features[forest.feature[tree, node], sample]
                side = forest.left if value <= forest.threshold[tree, node] else forest.right
                node = np.int64(side[tree, node])
            total += forest.value[tree, node]
        sums[sample] = total
