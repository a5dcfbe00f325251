"""A folder, a glob or an archive: which of its files are read, and how they are joined."""

import errno
import os
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpurec
from gpurec import InputError
from tests.corpora import F, contents, lists, long_table
from tests.io.test_files import EXPORT, URI_A, column
from tests.saving import parquet, saved


@pytest.mark.parametrize("glob", ["", "**/*.parquet"])
def test_a_partitions_key_is_a_column(tmp_path, glob):
    table = pa.table({"pid": [1, 1, 2], "track_uri": list("aba"), "name": ["a b"] * 2 + ["c/d"]})
    pq.write_to_dataset(table, tmp_path, ["pid", "name"])
    found = gpurec.read(tmp_path / glob)
    assert contents(found) == {1: ["a", "b"], 2: ["a"]}
    assert column(found, "name") == ["a b", "c/d"]


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("path", ["", "data", "**/*.parquet"])
def test_a_table_that_has_a_log_is_refused(tmp_path, log, path):
    saved(tmp_path, {log: "{}", "data/0.parquet": parquet(long_table(F))})
    with pytest.raises(InputError, match="also hold deleted rows"):
        gpurec.read(tmp_path / path)


def test_only_litter_is_passed_over_in_silence(tmp_path):
    litter = ["._a.m3u", ".DS_Store", "_SUCCESS", ".a.m3u.crc", "__MACOSX/a.m3u", ".git/a.m3u"]
    named = {".38 Special.m3u": "a", "_next up.m3u": "a", ".csv": f"{EXPORT}{URI_A},x,y,z,1\n"}
    found = gpurec.read(
        saved(tmp_path, dict.fromkeys([*litter, "a.m3u.bak", "a.mp3"], "a") | named)
    )
    assert found.pids.to_pylist() == ["(.csv)", ".38 Special", "_next up"]
    assert sorted(found.summary.skipped_files.values()) == ["a backup", "other format"]


def test_a_table_without_pids_is_no_playlist_beside_one_that_has_them(tmp_path):
    saved(tmp_path, {"tracks.csv": "track_id,artist\na,Ann\n", "README.txt": "Hello there"})
    assert contents(gpurec.read(tmp_path)) == {"tracks": ["a"]}
    found = gpurec.read(saved(tmp_path, {"plays.csv": "pid,track_id\n1,a\n"}))
    assert contents(found) == {1: ["a"]}
    assert found.summary.skipped_files[str(tmp_path / "tracks.csv")] == "no pid column"


def test_pids_that_start_again_in_each_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("gpurec.io.readers.tasks._FILES_WORTH_JOINING", 2)
    saved(tmp_path, {f"{t}.csv": f"pid,pos,track_uri\n0,0,{t}\n" for t in "ab"})
    with pytest.raises(InputError, match=r"pid 0 is in .*a\.csv, in .*b\.csv.*--column pos="):
        gpurec.read(tmp_path)
    assert contents(gpurec.read(tmp_path, columns={"pos": None})) == {0: ["a", "b"]}


def test_one_bad_export_among_many_is_named(tmp_path):
    saved(
        tmp_path,
        {f"{n}.csv": f"{EXPORT}{'Total' if n == 2 else URI_A},x,y,z,1\n" for n in range(30)},
    )
    with pytest.raises(InputError, match=r"/2\.csv: 'Total'"):
        gpurec.read(tmp_path)


def test_an_archive_of_small_files_is_opened_once(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number in range(5):
            archive.writestr(f"{number}.m3u", "a")
    opened, real = [], zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda path: opened.append(path) or real(path))
    assert len(gpurec.read(tmp_path / "a.zip")) == 5
    assert len(opened) == 1


def test_a_path_is_one_track_however_it_is_spelled(tmp_path):
    spellings = [
        "Ann/Café b.mp3",
        "Ann/Caf%C3%A9%20b.mp3",
        "Ann\\Café b.mp3",
        "Ann/Cafe\u0301 b.mp3",
    ]
    files = {f"{n}.m3u": path for n, path in enumerate(spellings)}
    files |= {"Ann/all.m3u": "Café b.mp3\n01.mp3", "Bob/more.m3u": "01.mp3"}
    model = gpurec.fit(saved(tmp_path, files))
    assert model.track_ids.to_pylist() == ["Ann/Café b.mp3", "Ann/01.mp3", "Bob/01.mp3"]
    found = model.recommend(tmp_path / "Bob/more.m3u", deny=[spellings[2]])
    assert lists(found) == {"more": ["Ann/01.mp3"]}


@pytest.mark.parametrize("glob", ["", "**/*.m3u"])
def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch, glob):
    saved(tmp_path, {"a.m3u": "a", "more/b.m3u": "b"})

    def failing(real):
        def listing(path):
            if Path(path).name == "more":
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return real(path)

        return listing

    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    with pytest.raises(gpurec.TransientError, match="Input/output error"):
        gpurec.read(tmp_path / glob)
