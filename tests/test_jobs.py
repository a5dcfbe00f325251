"""Jobs: nothing lost, nothing doubled, and no half-written result that looks whole."""

import contextlib
import errno
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest

import gpurec
from gpurec import InputError, OutputError
from gpurec.data import remote
from gpurec.jobs import parts
from tests.conftest import start
from tests.corpora import contents, with_genres

QUERIES = with_genres(1_200, 3, 1000)
K = 20


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    gpurec.fit(with_genres(), folder / "model")
    pq.write_table(QUERIES, folder / "queries.parquet")
    return folder / "model", folder / "queries.parquet"


@pytest.fixture(scope="module")
def expected(files):
    return gpurec.load(files[0]).recommend(files[1], K)


def rows_of(job):
    manifest = json.loads((job / "_manifest.json").read_text())
    assert sorted(path.name for path in job.iterdir()) == [
        "_job.json",
        "_manifest.json",
        *manifest["parts"],
    ]
    return pq.read_table(job)


def test_a_job_and_its_manifest(files, expected, tmp_path):
    summary = gpurec.recommend(*files, tmp_path / "job", K)
    manifest = json.loads((tmp_path / "job/_manifest.json").read_text())
    assert rows_of(tmp_path / "job") == expected
    assert (len(manifest["parts"]), manifest["settings"]["method"]) == (5, "blend")
    assert manifest["inputs"]["queries"]["files"] == [str(files[1])]
    assert manifest["health"]["rows"] == summary.rows == len(expected)
    assert manifest["health"]["coverage"] == len(set(expected["track_uri"].to_pylist())) / 180
    assert manifest["device"].startswith("cpu")


def test_shards_make_the_same_rows(files, expected, tmp_path):
    for shard, waiting in (("2/3", 4), ("0/3", 2), ("0/3", 2), ("1/3", 0)):
        assert not (tmp_path / "_manifest.json").exists()
        assert gpurec.recommend(*files, tmp_path, K, shard=shard).waiting_parts == waiting
        if waiting:
            with pytest.raises(InputError, match="not complete"):
                gpurec.evaluate(QUERIES, tmp_path)
    assert rows_of(tmp_path) == expected


def test_a_job_is_known_by_contents(files, tmp_path):
    (deny := tmp_path / "deny.txt").write_text("t1\n")
    gpurec.recommend(*files, job := tmp_path / "job", K, deny=deny)
    before = rows_of(job)
    gpurec.recommend(
        shutil.copytree(files[0], tmp_path / "copy"), QUERIES, job, K, deny=["t1"], threads=1
    )
    deny.write_text("t2\n")
    changes = [
        (files, {"deny": deny}),
        (files, {"deny": ["t1"], "method": "cosine"}),
        ((files[0], QUERIES[1:]), {"deny": ["t1"]}),
        ((gpurec.fit(with_genres(399)), files[1]), {"deny": ["t1"]}),
    ]
    for inputs, options in changes:
        with pytest.raises(OutputError, match=r"holds another job.*--overwrite"):
            gpurec.recommend(*inputs, job, K, **options)
    assert rows_of(job) == before


def test_overwrite_keeps_the_old_result_until_the_new_is_complete(files, expected, tmp_path):
    gpurec.recommend(*files, tmp_path, 3)
    old = rows_of(tmp_path)
    gpurec.recommend(*files, tmp_path, K, overwrite=True, shard="0/2")
    assert pq.read_table(tmp_path) == old
    assert json.loads((tmp_path / "_manifest.json").read_text())["settings"]["k"] == 3
    gpurec.recommend(*files, tmp_path, K, overwrite=True, shard="1/2")
    assert rows_of(tmp_path) == expected


@pytest.mark.parametrize("failing", range(16))
def test_a_full_disk_at_each_step_of_an_overwrite(files, expected, tmp_path, monkeypatch, failing):
    gpurec.recommend(*files, tmp_path, 3)
    steps = iter(range(100))

    def or_fail(step):
        def call(*arguments):
            if next(steps) == failing:
                raise OSError(errno.ENOSPC, "")
            return step(*arguments)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(parts.writers, "parquet", or_fail(parts.writers.parquet))
        patch.setattr(remote, "move", or_fail(remote.move))
        patch.setattr(remote, "remove", or_fail(remote.remove))
        with pytest.raises(OutputError, match="No space left"):
            gpurec.recommend(*files, tmp_path, K, overwrite=True)
    if (tmp_path / "_manifest.json").exists():
        assert len(pq.read_table(tmp_path)) == 3 * 1200
    gpurec.recommend(*files, tmp_path, K, overwrite=True)
    assert rows_of(tmp_path) == expected


def test_a_rerun_writes_only_what_is_missing(files, expected, tmp_path):
    gpurec.recommend(*files, tmp_path, K)
    lost, *kept = sorted(tmp_path.glob("part-*"))
    lost.unlink()
    written = [part.stat().st_mtime_ns for part in kept]
    gpurec.recommend(*files, tmp_path, K)
    assert (rows_of(tmp_path), [part.stat().st_mtime_ns for part in kept]) == (expected, written)


def test_all_is_cosine_without_each_playlists_own_vote(files, tmp_path):
    gpurec.recommend(files[0], None, tmp_path, K, method="cosine")
    assert rows_of(tmp_path) == gpurec.load(files[0]).recommend(with_genres(), K, method="cosine")


# Does the work once for each line that it is sent, each time in a fork that the test may kill.
FORKING = """
import os, sys
from gpurec.cli import main
import gpurec, gpurec.jobs.writing
gpurec.fit([[1, 2]]).recommend([[1]]); gpurec.load(sys.argv[1]).recommend([["t1"]])
for line in sys.stdin:
    if not (child := os.fork()):
        sys.argv[1:] = line.split()
        try:
            main()
        except SystemExit as stop:
            os._exit(stop.code or 0)
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture
def interrupted(files, tmp_path):
    """Runs a command, kills it after some seconds if they are given, and returns its exit code."""
    with start("-c", FORKING, files[0], stdin=subprocess.PIPE, cwd=tmp_path) as server:

        def run(command, seconds=None, how=signal.SIGKILL):
            print(command, file=server.stdin, flush=True)
            child = int(server.stdout.readline())
            if seconds is not None:
                time.sleep(seconds)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(child, how)
            return int(server.stdout.readline())

        yield run
        server.stdin.close()


def moments(run, command):
    """Twenty random moments within the time that the command takes, which runs once for that."""
    run("info nowhere")
    started = time.perf_counter()
    assert run(command) == 0
    seconds, rng = time.perf_counter() - started, random.Random(0)
    return [rng.uniform(0, seconds) for _ in range(20)]


@pytest.mark.parametrize("verb", ["fit", "update"])
def test_twenty_kills_leave_the_old_model_or_the_new(files, interrupted, tmp_path, verb):
    model = shutil.copytree(files[0], tmp_path / "m")
    command = f"fit {files[1]} -o m" if verb == "fit" else f"update m --add {files[1]}"
    old, kills = contents(gpurec.load(model).playlists), moments(interrupted, command)
    new = contents(gpurec.load(model).playlists)
    for seconds in kills:
        gpurec.load(files[0]).save(model)
        interrupted(command, seconds)
        assert contents(gpurec.load(model).playlists) in (old, new)
    gpurec.load(files[0]).save(model)
    assert len(list(model.glob("generation-*"))) == 1


def test_twenty_kills_of_a_job(files, expected, interrupted, tmp_path):
    command = f"recommend {files[0]} {files[1]} -k {K} -o job/"
    for number, seconds in enumerate(moments(interrupted, command)):
        shutil.rmtree(tmp_path / "job")
        interrupted(command, seconds, signal.SIGTERM if number % 4 == 0 else signal.SIGKILL)
        if (tmp_path / "job/_manifest.json").exists():
            assert pq.read_table(tmp_path / "job") == expected
        assert interrupted(command) == 0
        assert rows_of(tmp_path / "job") == expected


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_dask_gives_the_same_rows_though_a_worker_is_killed(files, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    import distributed

    queries = {pid: [f"t{pid % 180}", f"t{pid % 7}"] for pid in range(30_000)}
    job = tmp_path / "job"
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=0, **local) as cluster, ThreadPoolExecutor() as pool:
        worker = ["-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1"]
        worker += [
            "--no-nanny",
            "--no-dashboard",
            "--host=127.0.0.1",
            "--dashboard-address=127.0.0.1:0",
        ]
        workers = [start(*worker, cwd=tmp_path) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            running = pool.submit(
                gpurec.recommend, files[0], queries, job, K, scheduler=cluster.scheduler_address
            )
            while len(list(job.glob("part-*"))) < 2 and not running.done():
                time.sleep(0.005)
            workers[0].kill()
            assert not running.done(), running.result()
            running.result(timeout=300)
        finally:
            for process in workers:
                process.kill()
                process.communicate()
    assert rows_of(job) == gpurec.load(files[0]).recommend(queries, K)


@pytest.fixture
def bucket(monkeypatch):
    """A real S3 server on loopback. Every setting is given, so that nothing else is asked."""
    from pyarrow import fs

    port = free_port()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for _ in range(600):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            break
        time.sleep(0.1)
    keys = {"access_key": "dummy", "secret_key": "dummy", "region": "us-east-1"}
    fs.S3FileSystem(
        endpoint_override=f"http://127.0.0.1:{port}", allow_bucket_creation=True, **keys
    ).create_dir("music")
    yield "s3://music"
    server.kill()


def test_inputs_models_and_outputs_in_s3(bucket, files, expected):
    gpurec.convert(with_genres(399), f"{bucket}/in/train.parquet")
    gpurec.convert(QUERIES, queries := f"{bucket}/queries.parquet")
    gpurec.fit(f"{bucket}/in/*.parquet", model := f"{bucket}/model")
    gpurec.update(model, [row for row in with_genres().to_pylist() if row["pid"] == 399])
    assert len(gpurec.read(model)) == 400
    assert len(remote.files_under(model)) == 2

    gpurec.recommend(model, queries, job := f"{bucket}/job/", 3)
    for shard in ("0/2", "1/2"):
        gpurec.recommend(model, queries, job, K, overwrite=True, shard=shard)
    system, path = remote.filesystem(job.rstrip("/"))
    assert pq.read_table(path, filesystem=system) == expected
    assert json.loads(remote.read(f"{job}_manifest.json"))["inputs"]["queries"]["files"] == [
        queries
    ]

    with pytest.raises(OutputError, match="is also an input"):
        gpurec.recommend(model, queries, queries)
    with pytest.raises(OutputError, match="is not a model"):
        gpurec.fit(queries, f"{bucket}/in")
    with pytest.raises(InputError, match=f"{bucket}/nowhere.csv: no such file"):
        gpurec.read(f"{bucket}/nowhere.csv")
