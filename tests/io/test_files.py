"""The files that people have: each is read rightly, or refused with a remedy that works."""

import io
import json
import os
import pickle
import re
import shlex
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpurec
from gpurec import GpurecWarning, InputError
from gpurec.io.readers import sheets, sources
from tests.conftest import ROOT
from tests.corpora import F, contents, lists, long_table
from tests.saving import FORMATS, parquet, saved, workbook

A, B = "A" * 22, "B" * 22
URI_A, URI_B = f"spotify:track:{A}", f"spotify:track:{B}"
EXPORT = "Track URI,Track Name,Album Name,Artist Name(s),Duration (ms)\n"
BY_USER = '"user_id", "artistname", "trackname", "playlistname"\n'
RAIN, FOG = "song:ann|rain", "song:bob|fog"
TRACK = {
    "uri": URI_A,
    "id": A,
    "name": "Rain",
    "artists": [{"id": "m" * 22, "name": "Ann"}, {"id": "n" * 22, "name": "Bob"}],
    "album": {"id": "v" * 22, "name": "Docks", "artists": [{"name": "Various"}]},
}
XSPF = (
    '<playlist version="1" xmlns="http://xspf.org/ns/0/"><title>Dusk</title><trackList>'
    "<track><location>a.mp3</location></track>"
    "<track><creator>Ann</creator><title>Rain</title></track></trackList></playlist>"
)


@pytest.fixture
def read(tmp_path):
    def read_as(name, content, **options):
        return gpurec.read(saved(tmp_path, {name: content}) / name, **options)

    return read_as


def column(playlists, name):
    table = playlists.tracks if name in playlists.tracks.column_names else playlists.details
    return table[name].to_pylist()


READ = {
    "liked.csv": (f"track_uri,track_name\n{URI_A},Rain\n{URI_B},Fog\n", {"liked": [URI_A, URI_B]}),
    "names.csv": ("Song,Artist,Mood\nRain,Ann,sad\nFog,Bob,sad\n", {"names": [RAIN, FOG]}),
    "videos.csv": ("Video ID,Playlist video creation timestamp\naaa,2023\n", {"videos": ["aaa"]}),
    "links.csv": (f"artist,title,spotify_link\nAnn,Rain,{URI_A}\n", {"links": [URI_A]}),
    "bare-links.csv": (f"{URI_A},\n{URI_B},\n", {"bare-links": [URI_A, URI_B]}),
    "songs.txt": ("Ann - Rain\n\nBob – Fog\n", {"songs": [RAIN, FOG]}),
    "numbered.txt": ("My mix\n1. Ann - Rain\n2. Bob - Fog\n", {"numbered": [RAIN, FOG]}),
    "turned.txt": ("Title - Artist\nRain - Ann\nFog - Bob\n", {"turned": [RAIN, FOG]}),
    "ids.txt": ("t1\nt2\n", {"ids": ["t1", "t2"]}),
    "rows.csv": ('playlists\n"[1, 2, 3]"\n"[2, 4]"\n', {0: [1, 2, 3], 1: [2, 4]}),
    "cell.csv": (
        "pid,tracks\n0,\"[{'pos': 1, 'track_uri': 'b'}, {'pos': 0, 'track_uri': 'a'}]\"\n",
        {0: ["a", "b"]},
    ),
    "ratings.csv": (
        "user_id,item_id,title\nu,a,Rain\nu,b,Fog\nv,a,Rain\n",
        {"u": ["a", "b"], "v": ["a"]},
    ),
    "plays.csv": ("user_id,track_id,name,artist\nu,a,Rain,Ann\nu,b,Fog,Bob\n", {"u": ["a", "b"]}),
    "titled.csv": (
        "user_id,item_id,title\nu,a,Gym\nu,b,Gym\nu,a,Bed\n",
        {"u/Bed": ["a"], "u/Gym": ["a", "b"]},
    ),
    "floats.csv": ("pid,track_id\n1.0,101.0\n1,\n1,102.0\n", {1: [101, 102]}),
    "fenced.csv": ("```csv\ntrack_uri,track_name\na,Rain\n```\n", {"fenced": ["a"]}),
    "sums.csv": ("pid,track_id,plays\n-,-,count\n1,5,2\nTotal,5,2\n", {1: [5]}),
    "padded.csv": ("pid,track_id\n1,five\0\n", {1: ["five"]}),
    "opaque.csv": (f"pid,item_id\n1,{'1' * 22}\n", {1: ["1" * 22]}),
    "spark.csv": ('pid,track_uri\n1,"12\\", long"\n', {1: ['12", long']}),
    "part-0.json": ('{"pid":1,"track_uri":"a"}\n{"pid":1,"track_uri":"b"}\n', {1: ["a", "b"]}),
    "part-1.json": ('{"pid":1,"track_uri":"a"}\n', {1: ["a"]}),
    "columns.json": (
        pd.DataFrame({"pid": [1, 1], "track_uri": ["a", "b"]}).to_json(),
        {1: ["a", "b"]},
    ),
    "by-name.json": ('{"Gym": ["a"], "Bed": ["a", "b"]}', {"Bed": ["a", "b"], "Gym": ["a"]}),
    "wrapped.json": ('{"playlist": {"tracks": [3, 5]}}', {"wrapped": [3, 5]}),
    "melon.json": ('[{"id": 7, "plylst_title": "x", "songs": [3, 5], "tags": []}]', {7: [3, 5]}),
    "small.inter": ("user_id:token\titem_id:token\n1\t10\n", {1: [10]}),
    "spaced.dat": ("userID itemID  weight\n2  51 13\n", {2: [51]}),
    "mix.xspf": (XSPF, {"Dusk": ["a.mp3", RAIN]}),
    "no-suffix": (parquet(long_table(F)), F),
    "book.xlsx": (workbook(a=[["Mine"], [], ["pid", "track_uri"], [1, 5.0], [1, 7]]), {1: [5, 7]}),
    "sheets.xlsx": (
        workbook(Gym=[["Artist", "Song"], ["Ann", "Rain"]], Bed=[["Bob - Fog"]], Empty=[]),
        {"Bed": [FOG], "Gym": [RAIN]},
    ),
    "plays.tsv": (
        'user_id\ttrack_id\nu\t"Open\nu\tb\nv\t12"\n',
        {"u": ['"Open', "b"], "v": ['12"']},
    ),
    "quotes.csv": (
        BY_USER
        + '"u","Ann","Suite "Night": I","My "best""\n"u","Bob","Dances "Red", No. 2","Mix"\n',
        {"u/Mix": ['song:bob|dances "red", no. 2'], 'u/My "best"': ['song:ann|suite "night": i']},
    ),
}


@pytest.mark.parametrize("name", READ)
@pytest.mark.parametrize("is_large", [False, True])
def test_a_file_is_read(read, monkeypatch, name, is_large):
    if is_large:
        monkeypatch.setattr(sources, "SMALL_BYTES", 0)
    content, playlists = READ[name]
    assert contents(read(name, content)) == playlists


@pytest.mark.parametrize("name", [name for name in READ if isinstance(READ[name][0], str)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_is_the_same_as_windows_saves_it(read, name, encoding):
    content, playlists = READ[name]
    assert contents(read(name, content.replace("\n", "\r\n").encode(encoding))) == playlists


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_keeps_accents(read, suffix):
    found = read(
        f"a.{suffix}", FORMATS[suffix]([{"pid": 1, "track_uri": "a", "artist": "Zoë Ström"}])
    )
    assert column(found, "artist_name") == ["Zoë Ström"]


@pytest.mark.parametrize(
    ("name", "content", "cause", "remedy", "playlists"),
    [
        (
            "a.txt",
            "u1\ta\t1\nu2\tb\t9\n",
            "no header",
            "--column pid=1 --column track_uri=2",
            {"u1": ["a"], "u2": ["b"]},
        ),
        (
            "a.txt",
            "u1 a 1\nu2  b 9\n",
            "no header",
            "--column pid=1 --column track_uri=2",
            {"u1": ["a"], "u2": ["b"]},
        ),
        ("a.csv", "pid,tracks\np,44\n", "as counts do", "--column track_uri=tracks", {"p": [44]}),
        (
            "a.csv",
            "List No,track_id\n1,a\n2,a\n",
            "no pid",
            "--column 'pid=List No'",
            {1: ["a"], 2: ["a"]},
        ),
        ("a.csv", "List No,track_id\n1,a\n2,a\n", "no pid", "--column pid=", {"a": ["a", "a"]}),
        (
            "a.csv",
            "pid,song_id,item_id\n1,a,b\n",
            "could be",
            "--column track_uri=song_id",
            {1: ["a"]},
        ),
        ("a.csv", "pid,track_id,pos\n1,a,x\n", "not a whole", "--column pos=", {1: ["a"]}),
        ("a.csv", "pid,track_id\n1,a\nNA,b\n", "no pid", "--skip-bad-rows", {1: ["a"]}),
        ("a.csv", "track_id,artist\na,Ann\nThe end\n", "line 3", "--skip-bad-rows", {"a": ["a"]}),
        ("a.csv", "pid,track_id\n1,a\n2\n", "line 3", "--skip-bad-rows", {1: ["a"]}),
        (
            "a.csv",
            'pid,track_id,name\n1,a,x\n2,"b",c","d",e"\n',
            "line 3",
            "--skip-bad-rows",
            {1: ["a"]},
        ),
        (
            "a.csv",
            'pid,track_id,name\n1,a,x\n2,"b"x",c,"d"e,f"\n',
            "line 3",
            "--skip-bad-rows",
            {1: ["a"]},
        ),
        (
            "a.txt",
            "Ann - Rain\nhello\nBob - Fog\n",
            "line 2",
            "--skip-bad-rows",
            {"a": [RAIN, FOG]},
        ),
        ("a.jsonl", '{"pid":1,"track_uri":"a"}\n{"pid\n', "line 2", "--skip-bad-rows", {1: ["a"]}),
        (
            "a.txt",
            "".join(f"{n} - Ann\n" for n in "wxyz"),
            "song - artist",
            "--column track_name=1 --column artist_name=2",
            {"a": [f"song:ann|{n}" for n in "wxyz"]},
        ),
        (
            "a.csv",
            "pid,track_id\n1,雨、霧\n".encode("shift-jis"),
            "name its encoding",
            "--encoding shift-jis",
            {1: ["雨、霧"]},
        ),
        (
            "a.csv",
            b"pid,track_id\n" + b"\n" * 2**20 + b"1,\xe9\n",
            "encoding",
            "--encoding cp1252",
            {1: ["é"]},
        ),
        (
            "a.json",
            '[{"pid": 1, "track_uri": "a", "name": ["x"]}]',
            "holds lists",
            "--column name=",
            {1: ["a"]},
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refusal_names_a_remedy_that_works(cli, name, content, cause, remedy, playlists):
    saved(Path(), {name: content})
    failed = cli(f"convert {name} -o a.parquet", ok=False)
    assert failed.code == 2
    assert re.search(f"{name}: .*{cause}", failed.error)
    assert remedy in failed.error
    cli(f"convert {name} -o a.parquet", *shlex.split(remedy))
    assert contents(gpurec.read("a.parquet")) == playlists


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps([{"name": "Gym", "id": A}]), "no track_uri"),
        (
            "a.json",
            '{"items": [{"uri": "spotify:playlist:p", "tracks": {"total": 3}}]}',
            "no track",
        ),
        ("a.csv", "pid,track_id\n1,1.23457E+17\n", "lost digits"),
        ("a.xlsx", workbook(a=[["pid", "track_id"], [1, 1.2345678901234567e17]]), "lost digits"),
        ("a.csv", "pid,tracks\n1,[1 2 3 ... 7 8 9]\n", "left out"),
        ("a.xspf", '<!DOCTYPE a [<!ENTITY b "c">]><playlist/>', "entities"),
        ("a.csv", 'pid,track_id,name\n1,"a "b", c,d "e", f"\n', "line 2"),
        ("a.json", '[{"artist": "Ann", "song": "Rain", "album": [{"a": 1}]}]', "album_name holds"),
        ("a.json", '[{"pid": {"a": 1}, "track_uri": "a", "type": [1]}]', "pid holds"),
        ("a.json", json.dumps([{"tracks": [{"a": {n: 1}}]} for n in range(1001)]), "1,000 keys"),
        ("a.xspf", XSPF[:-20], "cut off"),
        ("a.csv", bytes(range(256)), "not text"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_would_be_misread_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        (
            f"Track name,Artist name,Playlist name,Type,Spotify - id\nRain,Ann,a,Playlist,{URI_A}\n"
            f"Docks,Ann,Favorite Albums,Album,{B}\nBob,,Favorite Artists,Artist,{B}\n",
            {"album": 1, "artist": 1},
        ),
        (f"{EXPORT}{URI_A},Rain,x,Ann,NA\n,undefined,undefined,undefined,\n", {"no track": 1}),
        (f"{EXPORT}{URI_A},Rain\nspotify:local:::demo:95,demo\n", {"local file": 1}),
        (f"pid,track_uri\na,{URI_A}\na,spotify:album:{B}\n", {"album": 1}),
        (f"pid,track_uri\na,{URI_A}\na,NULL\n", {"no track": 1}),
    ],
)
def test_what_is_no_track_is_skipped_and_counted(read, text, skipped):
    with pytest.warns(GpurecWarning, match="skipped"):
        found = read("a.csv", text)
    assert contents(found) == {"a": [URI_A]}
    assert found.summary.skipped_rows == skipped


@pytest.mark.parametrize(
    ("header", "cell", "artists"),
    [
        ("Artist Name(s)", "Ann,Bob", ["Ann", "Bob"]),
        ("Artist Name(s)", "Ann;9,000 Owls", ["Ann", "9,000 Owls"]),
        ("Artist Name(s)", "Salt, Smoke & Rain", ["Salt, Smoke & Rain"]),
        ("Artist Name(s)", "9,000 Owls", ["9,000 Owls"]),
        ("artists", "['Ann', 'Bob, Jr.']", ["Ann", "Bob, Jr."]),
        ("track_artist", "Ann", ["Ann"]),
    ],
)
def test_a_cell_may_credit_several_artists(read, header, cell, artists):
    (track,) = read("a.csv", f'Track ID,{header}\n{A},"{cell}"\n').tracks.to_pylist()
    assert [track["artist_name"], *track.get("other_artist_names", [])] == artists


@pytest.mark.parametrize(
    "document",
    [
        [{"is_local": False, "track": TRACK}, {"track": None}],
        {"items": [{"track": TRACK}], "total": 1},
        [{"playlist_id": "a", "name": "Drive", "tracks": [TRACK]}],
        {"id": "a", "uri": "spotify:playlist:a", "tracks": {"items": [{"track": TRACK}]}},
        {"id": "a", "items": {"items": [{"item": TRACK}]}},
    ],
)
def test_the_web_api(read, document):
    found = read("a.json", json.dumps(document))
    assert contents(found) == {"a": [URI_A]}
    (track,) = found.tracks.to_pylist()
    assert (track["track_name"], track["album_name"]) == ("Rain", "Docks")
    assert (track["artist_name"], track["other_artist_names"]) == ("Ann", ["Bob"])


def test_a_slice_gives_what_the_usual_path_gives(tmp_path):
    gpurec.synth(30, tmp_path / "slices")
    (file,) = (tmp_path / "slices").iterdir()
    short, usual = gpurec.read(file), gpurec.read(file, columns={"pid": "pid"})
    assert short.to_arrow() == usual.to_arrow()
    assert "num_tracks" in set(short.summary.ignored_columns) & set(usual.summary.ignored_columns)


def test_arrows_newer_types(read):
    one = uuid.uuid4()
    views = pa.table(
        {"pid": pa.array(["p"], pa.string_view()), "track_uri": pa.array([one], pa.uuid())}
    )
    assert (
        contents(gpurec.read(views))
        == contents(read("a.parquet", parquet(views)))
        == {"p": [str(one)]}
    )
    frame = pl.from_arrow(long_table(F)).cast(pl.Categorical)
    frame.write_parquet(stored := io.BytesIO())
    assert contents(read("b.parquet", stored.getvalue())) == F


def test_a_large_row_group_is_read_in_parts(read, monkeypatch):
    monkeypatch.setattr(sources, "SMALL_BYTES", 0)
    monkeypatch.setattr(sheets, "_BYTES_PER_PART", 60)
    assert contents(read("a.parquet", parquet(long_table(F)))) == F
    assert contents(read("a.csv", 'pid,track_uri\n1,"a\nb"\n' + "2,c\n" * 40)) == {
        1: ["a\nb"],
        2: ["c"] * 40,
    }
    with pytest.raises(InputError, match="line 42"):
        read("b.csv", "pid,track_uri\n" + "2,c\n" * 40 + "3\n")


def test_a_file_too_large_for_the_budget_is_refused_from_its_footer(tmp_path):
    pq.write_table(
        pa.table({"pid": np.zeros(10**5, int), "track_uri": np.zeros(10**5, int)}),
        tmp_path / "a.parquet",
    )
    with pytest.raises(InputError, match=r"100,000 rows needs over 3 MiB.*--memory"):
        gpurec.fit(tmp_path / "a.parquet", memory="2M")
    assert gpurec.fit(tmp_path / "a.parquet", memory="4M").info()["entries"] == 10**5


def test_ids_come_back_as_they_came_in_and_match_in_any_spelling():
    model = gpurec.fit([[A, B]])
    assert lists(model.recommend([URI_A])) == {0: [B]}
    assert gpurec.evaluate([[URI_B]], model.recommend([URI_A])).results[0]["ndcg"] == 1
    assert model.update(add={1: [URI_B]}).track_ids.to_pylist() == [URI_B, A]


def test_a_submission_has_uris(tmp_path):
    model = gpurec.fit([[f"{number:022}" for number in range(501)]])
    gpurec.submit(model, {5: ["0" * 22]}, tmp_path / "s.csv", "team", "a@b.c")
    assert (tmp_path / "s.csv").read_text().count(",spotify:track:") == 500
    assert gpurec.verify(tmp_path / "s.csv", {5: ["0" * 22]}) == []


def test_a_read_is_summed_up_everywhere(cli):
    saved(
        Path(),
        {
            "in/a.csv": "playlist_id,item_id,rating\n1,a,5\n1,NULL,2\n".replace("a,5", "7,5"),
            "in/b.md": "",
        },
    )
    done = cli("fit in -o m --json")
    lines = [
        "read 1 playlist and 1 entry from in",
        "columns: pid = playlist_id, track_uri = item_id; ignored: rating",
    ]
    assert done.err.splitlines()[-3:-1] == lines
    summary = gpurec.read("in").summary
    assert summary.skipped_files == {os.path.join("in", "b.md"): "other format"}
    assert json.loads(done.out)["reads"] == gpurec.info("m")["reads"] == [vars(summary)]
    assert str(summary) in cli("info m").out
    assert pickle.loads(pickle.dumps(summary)) == summary


@pytest.mark.parametrize("name", [name for name in READ if name != "cell.csv"])
def test_many_small_files_give_what_each_gives(tmp_path, monkeypatch, name):
    odd = {
        "short.csv": f"{EXPORT}{URI_B},Fog\n",
        "none.csv": EXPORT,
        "gap.csv": f"{EXPORT}{URI_B},,,,\n\n{URI_A},,,,",
    }
    exports = {
        f"{n}.csv": f'{EXPORT}{n:022},Rain,x,"Ann,Bob",1\r\n' * (n % 3 + 1) for n in range(9)
    }
    with_pids = {f"p{n}.tsv": f"pid\ttrack_uri\np{n}\t{n}\n" for n in range(3)}
    saved(
        tmp_path,
        exports
        | {f"{n}/{name}": READ[name][0] for n in range(2)}
        | (odd if name == "liked.csv" else {}),
    )
    saved(tmp_path, with_pids if name == "ratings.csv" else {})
    alone = gpurec.read(tmp_path)
    monkeypatch.setattr("gpurec.io.readers.tasks._FILES_WORTH_JOINING", 2)
    joined = gpurec.read(tmp_path)
    assert joined.to_arrow() == alone.to_arrow()
    assert (joined.summary.files, joined.summary.notes) == (
        alone.summary.files,
        alone.summary.notes,
    )
    assert joined.summary.skipped_rows == alone.summary.skipped_rows


PUBLIC_CORPORA = {
    "spotify_dataset.csv": BY_USER + '"u","Ann","Rain","Mix"\n"u","Bob","The "Fog"","Mix"\n',
    "train.json": '[{"tags": ["x"], "id": 61, "plylst_title": "Mix", "songs": [5, 7]}]',
    "spotify_songs.csv": "track_id,track_name,track_artist,playlist_name,playlist_id\n"
    f"{A},Rain,Ann,Mix,p\n{B},NA,NA,Mix,p\n",
    "train_triplets.txt": "b80\tSOAKI\t1\nb80\tSOBBM\t2\n",
    "userid-timestamp-artid-artname-traid-traname.tsv": 'u1\t2009-04-08\t\tAnn\t\t"Rain\n'
    "u1\t2009-04-09\tf1\tBob, Jr.\te2\tFog\n",
}


@pytest.mark.parametrize("name", PUBLIC_CORPORA)
def test_the_docs_command_reads_a_public_corpus(cli, name):
    manual = (ROOT / "docs/inputs.md").read_text("utf-8")
    (command,) = re.findall(f"^gpurec (fit {name} .*)", manual, re.M)
    saved(Path(), {name: PUBLIC_CORPORA[name]})
    cli(command)
    assert [gpurec.info("model")[key] for key in ("playlists", "tracks")] == [1, 2]


def test_the_standard_table_survives_pandas_csv(read):
    first = read("a.json", json.dumps([{"track": TRACK}]))
    text = pd.DataFrame(first.to_arrow().to_pylist()).to_csv()
    assert read("a.csv", text).to_arrow() == first.to_arrow()
