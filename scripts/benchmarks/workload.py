"""The corpus, queries and models that the suites share, each made when it is first needed."""

import numpy as np
import pyarrow.parquet as pq

import gpurec
from benchmarks.measure import Measured, apart, command
from gpurec.model.questions import Questions


class Workload:
    def __init__(self, options, folder, scratch):
        self.options, self.k, self.scratch = options, options.k, scratch
        name = f"{options.playlists}-{options.queries}-{options.seed}"
        self.folder = folder / (options.split.resolve().name if options.split else name)
        self.folder.mkdir(parents=True, exist_ok=True)

    def file(self, name):
        """The split's `train`, `queries` or `answers`."""
        file = (self.options.split or self.folder) / f"{name}.parquet"
        if not file.exists():
            size = self.options.playlists + self.options.queries
            corpus = self.scratch / "all.parquet"
            command("synth", "-n", size, "--seed", self.options.seed, "-o", corpus)
            command("split", corpus, "--queries", self.options.queries, "-o", self.folder)
            corpus.unlink()
        return file

    def ids_only(self):
        file = self.folder / "ids.parquet"
        if not file.exists():
            apart(_copy_ids, self.file("train"), file)
        return file

    def model(self):
        if not (self.folder / "model/model.json").exists():
            command("fit", self.file("train"), "-o", self.folder / "model", "--device", "cpu")
        return self.folder / "model"


def _copy_ids(source, target):
    file = pq.ParquetFile(source)
    schema = file.schema_arrow.empty_table().select(["pid", "track_uri"]).schema
    with pq.ParquetWriter(target, schema) as writer:
        for batch in file.iter_batches(2**20, columns=schema.names):
            writer.write_batch(batch)
    return Measured(0)


class Matrices:
    """The model's playlists and the queries as SciPy matrices, which is how peers take them."""

    def __init__(self, model, queries=None, dtype=np.float32):
        self.model = gpurec.load(model)
        self.binary = self._matrix(self.model.index.tracks_of, dtype)
        self.unit_columns = self.binary.copy()
        counts = np.bincount(self.binary.indices)
        self.unit_columns.data = (counts**-0.5).astype(dtype)[self.binary.indices]
        self.transposed = self.unit_columns.T.tocsr()
        if queries:
            asked = gpurec.read(queries)
            seeds = Questions(asked, self.model).batch(np.arange(len(asked)), False).seeds
            self.means = self._matrix(seeds, dtype)
            self.means.data /= seeds.lengths()[seeds.owners()]

    def _matrix(self, rows, dtype):
        from scipy.sparse import csr_matrix

        return csr_matrix(rows.matrix(self.model.catalog.size, np.ones(len(rows.items), dtype)))


def sample_of(count, size):
    """Queries in pid order are in no order of scenario, but a fixed seed keeps runs comparable."""
    return np.sort(np.random.default_rng(0).permutation(count)[:size])
