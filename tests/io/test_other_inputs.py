"""Input that is no file on disk: standard input, a pipe, and what Python holds."""

import gzip
import os
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from typer.testing import CliRunner

import gpurec
from gpurec import InputError
from gpurec.cli import app
from tests.corpora import contents
from tests.saving import parquet


@pytest.mark.parametrize(
    "content",
    [
        b"pid,track_uri\n1,a\n",
        gzip.compress(b"pid,track_uri\n1,a\n"),
        b'{"pid": 1, "track_uri": "a"}',
        parquet(pa.table({"pid": [1], "track_uri": ["a"]})),
    ],
    ids=["csv", "gzip", "json", "parquet"],
)
def test_standard_input(tmp_path, content):
    done = CliRunner().invoke(app, ["convert", "-", "-o", str(tmp_path / "a.parquet")], content)
    assert done.exit_code == 0, done.output
    assert contents(gpurec.read(tmp_path / "a.parquet")) == {1: ["a"]}


def test_standard_input_is_not_an_empty_deny_list_the_second_time(cli):
    cli("fit f.csv -o m")
    done = CliRunner().invoke(app, ["recommend", "m", "-", "--deny", "-"], "a\n")
    assert done.exit_code == 2
    assert "only once" in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes of this kind")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["pid,track_uri\n1,a\n"], daemon=True).start()
    assert contents(gpurec.read(pipe)) == {1: ["a"]}


FRAME = pd.DataFrame({"playlist_id": [1, 1], "track_id": [5, 7], "unused": ["a", 2]})


@pytest.mark.parametrize(
    ("data", "playlists"),
    [
        (FRAME, {1: [5, 7]}),
        (FRAME.to_dict("list"), {1: [5, 7]}),
        (FRAME.to_dict(), {1: [5, 7]}),
        (FRAME.set_index("playlist_id"), {1: [5, 7]}),
        (FRAME.groupby("playlist_id")["track_id"].apply(list), {1: [5, 7]}),
        (FRAME["track_id"], {0: [5, 7]}),
        (FRAME[["track_id"]], {0: [5, 7]}),
        (pl.Series([5, 7]), {0: [5, 7]}),
        (pa.array([[5], [7]]), {0: [5], 1: [7]}),
        (np.array([5, 7]), {0: [5, 7]}),
        (np.array([[5, 7], [0, 2]]), {0: [5, 7], 1: [0, 2]}),
        (csr_array([[0, 1, 1], [1, 0, 0]])[0], {0: [1, 2]}),
        (csr_array([[-1, 1, 5]]), {0: [1, 2]}),
        ({"songs": ["a"], "gym": ["b"]}, {"gym": ["b"], "songs": ["a"]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_python_holds(data, playlists):
    assert contents(gpurec.read(data)) == playlists


def test_a_dense_matrix_is_refused():
    with pytest.raises(InputError, match=r"csr_array\(array\) or array.tolist\(\)"):
        gpurec.read(np.eye(2, dtype=int))
    assert contents(gpurec.read(csr_array(np.eye(2)))) == {0: [0], 1: [1]}
    assert contents(gpurec.read(np.eye(2, dtype=int).tolist())) == {0: [1, 0], 1: [0, 1]}
