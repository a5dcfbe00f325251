"""`--where`, `--promote`, last night's output as a deny list, and prepared rules."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import gpurec
from gpurec.core import limits
from gpurec.io import spill
from gpurec.recommending import denials, rule_lists, run, sql
from tests.corpora import F, catalog, lists, long_table, with_countries, with_genres

TRACKS = (
    "id,artist,explicit,markets,released\n"
    'a,X,false,[US],1999-01-01\nb,X,true,[US],2001-06-01\nc,Y,false,"[US,SE]",2001-06-02\n'
    "d,Z,,[SE],2030-01-01\nn,X,false,[SE],2001-01-01\n"
)
IN_MARKET = "NOT explicit AND list_contains(markets, playlist.country)"


@pytest.fixture
def model(cli):
    Path("t.csv").write_text(TRACKS)
    playlists = long_table(F, country={"p1": "US", "p2": "SE", "p3": "US", "p4": "SE"})
    return gpurec.fit(playlists, "model", tracks="t.csv")


def eligible(model, where, **columns):
    query = [{"pid": 1, "track_uri": "f", **columns}]
    return "".join(sorted(model.recommend(query, where=where)["track_uri"].to_pylist()))


def test_one_command_serves_every_market(cli, model):
    said = cli("recommend model --all -k 2 -o job/ --where", IN_MARKET).err
    found = {pid: set(own) for pid, own in lists(pq.read_table("job")).items()}
    assert found == {"p2": {"c", "n"}, "p3": {"c"}, "p4": {"n"}}
    assert "4 of 5 lists have fewer than 2 tracks" in said
    assert json.loads(Path("job/_manifest.json").read_text())["health"]["short_lists"] == 4
    Path("q.csv").write_text("pid,track_uri,Country\nq1,a,US\nq2,a,SE\n")
    cli("recommend model q.csv -o r.parquet --where", IN_MARKET)
    assert lists(pq.read_table("r.parquet")) == {"q1": ["c"], "q2": ["c", "n"]}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("NOT explicit", "acn"),
        ("explicit IS NOT TRUE -- a null is let in by name", "acden"),
        ("ARTIST = 'X' AND artist_name.lower() = 'x'", "abn"),
        ("year(released) = 2001 AND released < current_date - 1", "bcn"),
        ("len(list_filter(markets, lambda m: m = playlist.country)) > 0", "cdn"),
        ("playlist.age >= 18 OR NOT explicit", "acn"),
        ("list_has_any(markets, playlist.homes)", "abc"),
        ("true", "abcden"),
    ],
)
def test_expressions(model, where, expected):
    assert eligible(model, where, country="SE", age=17, homes=["US"]) == expected


def test_values_are_never_sql(model):
    where = "artist = playlist.own OR id = 'e'"
    assert eligible(model, where, own="X' OR true OR artist = '") == "e"


@pytest.mark.parametrize(
    ("where", "problem"),
    [
        ("NOT explict", "did you mean explicit"),
        ("playlist.contry = 'US'", "did you mean playlist.country"),
        ("zzz", "there are"),
        ("", "one SQL expression"),
        ("true; SELECT 1", "one SQL expression"),
        ("true) OR (true", "one SQL expression"),
        ("true, true", "one SQL expression"),
        ("true AS x", "one SQL expression"),
        ("true FROM 't.csv'", "one SQL expression"),
        ("true UNION SELECT true", "one SQL expression"),
        ("id IN (SELECT id FROM 't.csv')", "subquery"),
        ("id = $1", "one SQL expression"),
        ("random() < 0.5", "random"),
        ("len(list_filter(markets, lambda m: uuid()::TEXT > m)) > 0", "uuid"),
        ("pg_sleep(0) IS NULL", "pg_sleep"),
        ("current_setting('threads') > 1", "current_setting"),
        ("age(released) > INTERVAL 1 DAY", "clock"),
        ("released < system.main.now()", "clock"),
        ("count(*) > 0", "--where"),
        ("artist::INT > 0", "Conversion"),
        ("(" * 3000 + "true" + ")" * 3000, "--where"),
        ("playlist.country = 'XX'", "every list would be empty"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_filter_is_refused_before_any_work(cli, model, where, problem):
    assert problem in cli("recommend model --all -o job/ --where", where, ok=False).error
    assert not Path("job").exists()


def test_duckdb_reaches_no_file(model):
    for statement in ("FROM 't.csv'", "SET enable_external_access = true"):
        with pytest.raises(gpurec.InputError), sql._connected(1, None) as connection:
            connection.execute(statement)


def test_too_many_distinct_values_are_refused(model):
    queries = [["a"]] * (limits.FILTER_SETS + 1)
    with pytest.raises(gpurec.InputError, match="over the limit of 1,000"):
        model.recommend(queries, where="playlist.pid > 0")


def test_similar_and_explain(cli, model):
    assert model.similar("a", where="NOT explicit")["track_uri"].to_pylist() == ["c"]
    assert "no playlists" in cli("similar model a --where", IN_MARKET, ok=False).error
    with pytest.raises(gpurec.InputError, match="rules bar"):
        model.explain(model.playlists, "n", pid="p3", where=IN_MARKET)


@pytest.mark.parametrize("now", ["current_date", "now()", "ago(INTERVAL 0 DAY)", "localtimestamp"])
def test_a_job_reads_the_clock_once(model, monkeypatch, now):
    def work(day, **options):
        moment = datetime(2001, 6, day, 12, tzinfo=UTC)
        monkeypatch.setattr(run, "datetime", type("", (), {"fromtimestamp": lambda *_: moment}))
        gpurec.recommend(model, [["f"]] * 300, "job/", where=f"released <= {now}", **options)

    work(1, shard="0/2")
    with pytest.warns(gpurec.GpurecWarning, match="2001-06-01 12:00"):
        work(2, shard="1/2")
    assert not list(Path("job").glob("_next*"))
    min(Path("job").glob("part*")).write_bytes(b"damaged")
    work(3)
    assert set(pq.read_table("job")["track_uri"].to_pylist()) == {"a", "b", "n"}


def test_a_job_is_known_by_its_catalogue_filter_and_promotions(model):
    usual = {"where": "NOT explicit", "promote": ["c"], "every": 2}
    for _ in range(2):
        gpurec.recommend("model", None, "job/", **usual)
    gpurec.recommend(model := gpurec.load("model"), None, "job/", rules=model.rules(**usual))
    for change in ({"where": "explicit"}, {"promote": ["b"]}, {"every": 3}, {"where": None}):
        with pytest.raises(gpurec.OutputError, match="another job"):
            gpurec.recommend("model", None, "job/", **usual | change)
    gpurec.update("model", tracks=[{"id": "a", "explicit": True}])
    with pytest.raises(gpurec.OutputError, match="another job"):
        gpurec.recommend("model", None, "job/", **usual)


@pytest.mark.parametrize(
    ("options", "problem"),
    [("--promote q.csv --every 2", "no pid column"), ("--every 2", "go together")],
)
def test_bad_promotions(cli, model, options, problem):
    assert problem in cli(f"recommend model --all {options}", ok=False).error


def test_prepared_rules_are_read_and_evaluated_once(model, monkeypatch):
    Path("deny.txt").write_text("n\n")
    given = {"deny": "deny.txt", "where": IN_MARKET, "max_per_artist": 1}
    expected, rules = model.recommend(**given), model.rules(**given)
    Path("deny.txt").unlink()
    assert model.recommend(rules=rules) == expected
    monkeypatch.delattr(sql.Expression, "evaluate")
    assert model.recommend(pids="p2", rules=rules) == expected.filter(pc.field("pid") == "p2")
    with pytest.raises(gpurec.InputError, match="give `deny`"):
        model.recommend(rules=rules, deny=["a"])
    with pytest.raises(gpurec.InputError, match="same model"):
        gpurec.fit(F).recommend(rules=rules)


@pytest.mark.parametrize("output", ["last/", "last.csv", "last.parquet"])
def test_no_list_repeats_last_night(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    model = gpurec.fit(with_countries(with_genres(300)), tracks=catalog())
    gpurec.recommend(model, None, output, 5, method="cosine")
    whole = lists(model.recommend(k=10, method="cosine"))
    gpurec.recommend(model, None, "tonight/", 5, method="cosine", deny=output)
    assert lists(pq.read_table("tonight")) == {pid: own[5:] for pid, own in whole.items()}

    # In small pieces and on disk, it is the same job.
    monkeypatch.setattr(spill, "KEPT_IN_MEMORY", 100)
    monkeypatch.setattr(denials, "PAIRS_AT_ONCE", 70)
    monkeypatch.setattr(rule_lists, "_MOST_ROWS", 100)
    done = gpurec.recommend(model, None, "tonight/", 5, method="cosine", deny=output)
    assert [(own.source, own.matched) for own in done.rules] == [(output.strip("/"), 1500)]
    assert lists(model.recommend(k=5, method="cosine", deny=output)) == lists(
        pq.read_table("tonight")
    )
    with pytest.raises(gpurec.GpurecError):
        gpurec.recommend(model, None, "tonight/", 5, deny="tonight/", overwrite=True)


def test_a_varied_list_keeps_its_promoted_places(trained):
    found = trained.recommend(["t0"], 6, variety=True, promote=["a1", "a2", "a3"], every=3)
    assert [own == "promoted" for own in found["source"].to_pylist()] == [False, False, True] * 2


def test_a_filter_does_not_bring_back_what_a_list_denies():
    model = gpurec.fit([["a", "b", "c", "d"]])
    found = model.recommend(["a"], where="track_uri <> 'd'", deny=["b"])
    assert found["track_uri"].to_pylist() == ["c"]


def test_a_column_that_varies_in_one_file_is_no_attribute_in_any_spelling(tmp_path):
    (tmp_path / "a.csv").write_text("pid,track_uri,mood\n1,a,calm\n1,b,calm\n")
    (tmp_path / "b.csv").write_text("pid,track_uri,Mood\n2,a,calm\n2,c,wild\n")
    with pytest.raises(gpurec.InputError, match="mood"):
        gpurec.fit(tmp_path).recommend(where="playlist.mood = 'calm'")
