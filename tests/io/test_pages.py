"""The pages of a long playlist, as the Web API hands them out."""

import json

import pytest

import gpurec

TRACKS = [f"spotify:track:{number:022}" for number in range(25)]


def page(offset):
    items = [{"track": {"uri": uri, "name": uri[-2:]}} for uri in TRACKS[offset : offset + 2]]
    href = f"https://api.example.org/v1/playlists/mix1/tracks?offset={offset}"
    return {"href": href, "items": items, "offset": offset, "total": len(TRACKS)}


FIRST = {"id": "mix1", "name": "Mix", "tracks": page(0)}


@pytest.mark.parametrize("first", [FIRST, page(0)])
@pytest.mark.parametrize("in_one_file", [False, True])
def test_pages_make_one_playlist_in_order(tmp_path, first, in_one_file):
    documents = [first, *map(page, range(2, 25, 2))]
    for number, document in enumerate([documents] if in_one_file else documents):
        (tmp_path / f"page{number}.json").write_text(json.dumps(document))
    read = gpurec.read(tmp_path)
    assert read.pids.to_pylist() == ["mix1"]
    assert read.to_arrow()["track_uri"].to_pylist() == TRACKS
    assert not read.summary.skipped_rows


@pytest.mark.parametrize("given", [FIRST, page(4)])
def test_missing_pages_are_counted(tmp_path, given):
    (file := tmp_path / "mix.json").write_text(json.dumps(given))
    with pytest.warns(gpurec.GpurecWarning, match="skipped 23 rows .on a page that was not given"):
        gpurec.read(file)


def test_a_page_that_is_given_twice_is_among_the_files_named(tmp_path):
    for name, offset in {"a": 0, "b": 2, "c": 2, "d": 4}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(page(offset)))
    with pytest.raises(gpurec.InputError, match=r"b\.json, in .*c\.json.* pos 2 repeats"):
        gpurec.read(tmp_path)
