"""Exact cosine on a card, beside the fastest compositions of library calls.

The compositions take `(xp, sparse)` from the device, so the simulator can run this file too.
"""

import importlib.util

import numpy as np

from benchmarks import cosine
from benchmarks.checking import CHECKED, require_exact, shares_right
from benchmarks.measure import Measured, apart, beside, show, timed
from benchmarks.workload import Matrices, sample_of
from gpurec.data.rows import Rows
from gpurec.scoring.blocks import MOST_PRODUCTS

_DENSE_QUERIES = 256


def top_k(scores, k, xp):
    """PyTorch's is the faster, where it is installed."""
    if xp is not np and importlib.util.find_spec("torch"):
        import torch

        values, tracks = torch.topk(torch.from_dlpack(scores), k, dim=1)
        return xp.from_dlpack(tracks), xp.from_dlpack(values)
    tracks = xp.argpartition(-scores, k - 1, axis=1)[:, :k]
    return tracks, xp.take_along_axis(scores, tracks, axis=1)


def sparse_then_dense(by_track, _by_playlist, xp):
    """SpGEMM for the playlists' weights, then SpMM."""
    return lambda means: xp.ascontiguousarray((by_track @ (means @ by_track).toarray().T).T)


def sparse_then_torch(by_track, _by_playlist, xp):
    """The same with PyTorch's SpMM, which takes row-major operands."""
    import torch

    parts = (torch.from_dlpack(part) for part in (by_track.indptr, by_track.indices, by_track.data))
    matrix = torch.sparse_csr_tensor(*parts, size=by_track.shape)

    def scores(means):
        weights = torch.from_dlpack((means @ by_track).toarray()).T.contiguous()
        return xp.from_dlpack((matrix @ weights).T.contiguous())

    return scores


def twice_sparse(by_track, by_playlist, _xp):
    """Two SpGEMMs, in groups that stay under cuSPARSE's limit."""
    return lambda means: (means @ by_track @ by_playlist).toarray()


COMPOSITIONS = {
    "SpGEMM, SpMM and top-k": sparse_then_dense,
    "SpGEMM, PyTorch's SpMM and top-k": sparse_then_torch,
    "two SpGEMMs and top-k": twice_sparse,
}


def composed(name, model, queries, k, sample):
    matrices = Matrices(model, queries)
    device, count = matrices.model.device("cuda"), matrices.means.shape[0]
    means, on_card = matrices.means[sample_of(count, sample)], device.sparse.csr_matrix
    depth = min(k + int(np.diff(means.indptr).max()), means.shape[1])
    starts = np.arange(0, means.shape[0], _DENSE_QUERIES)
    if COMPOSITIONS[name] is twice_sparse:
        lengths = np.diff(matrices.binary.indptr)
        products = np.cumsum((means @ matrices.transposed).sign() @ lengths) // MOST_PRODUCTS
        starts = np.union1d(starts, np.flatnonzero(np.diff(products)) + 1)
    spans = zip(starts, [*starts[1:], None], strict=True)
    groups = [on_card(means[start:end]) for start, end in spans]
    scores = COMPOSITIONS[name](
        on_card(matrices.transposed), on_card(matrices.unit_columns), device.xp
    )

    def work():
        return [tuple(map(device.get, top_k(scores(group), depth, device.xp))) for group in groups]

    work()
    seconds, _, found = timed(work)
    lists = [own for tracks, values in found for own in zip(tracks, values, strict=True)]
    return Measured(seconds * count / means.shape[0], 0, lists[:CHECKED])


def device_alone(model, queries, k, sample):
    """The card's share: counts, kernels and the copy back, with no ids, filler or audit."""
    from gpurec.scoring.cosine import prepare
    from gpurec.scoring.method import Batch, Scope

    matrices = Matrices(model, queries)
    loaded, seeds = matrices.model, Rows.of_matrix(matrices.means)
    scope = Scope(loaded.index, loaded.device("cuda"), None, seeds.items)

    def work():
        scope.device.forget("split")
        with scope.device.active():
            return prepare(scope)(Batch.of_seeds(seeds), k)

    work()
    ranked = (measured := timed(work, 3)).result
    checked = sample_of(seeds.height, sample)[:CHECKED]
    return measured._replace(result=[(ranked.tracks[row], ranked.scores[row]) for row in checked])


def run(workload):
    task, found = cosine.task_of(workload), {}
    for name in COMPOSITIONS:
        try:
            found[name] = apart(composed, name, *task)
        except Exception as error:  # such as no PyTorch, or too little memory for cuSPARSE
            print(f"{name} did not run: {error}")
    found["gpurec, on the card"] = apart(device_alone, *task)
    found["gpurec, with ids, filler and the CPU audit"] = apart(cosine.ours, *task, "cuda")
    shares = apart(shares_right, *task, {name: own.result for name, own in found.items()}).result
    fastest = min(require_exact(shares), key=lambda name: found[name].seconds)
    print(f"Compositions are timed on {task[3]:,} queries and scaled; memory is the host's.")
    for name, measured in found.items():
        note = "exact" if shares[name] == 1 else f"{shares[name]:.0%} right"
        ratio = (
            f", {beside(measured, found[fastest], fastest)}" if name.startswith("gpurec") else ""
        )
        show(name, measured, note + ratio)
    show("gpurec, blend", apart(cosine.ours, *task, "cuda", "blend", 1), "audited")
