"""Tables and artifacts on a real S3 server, SeaweedFS, on loopback."""

import json
import secrets
import shutil
import subprocess
import uuid

import pytest
from pyarrow.fs import FileSelector, S3FileSystem
from samples import customers, quick_train
from services import TABLE, Site, dask_cluster, free_ports, started, until

from foldwise import InputError, s3
from foldwise.cli.main import run
from foldwise.errors import ChangedWhileRead

slow = pytest.mark.slow
SECRET = secrets.token_hex(16)
LISTENERS = [
    f"-{service}.port{kind}"
    for service in ("master", "volume", "filer", "s3")
    for kind in ("", ".grpc")
]


def seaweed(config):
    folder = config.cache.mkdir("seaweedfs") / "env"
    if not (found := shutil.which("weed") or shutil.which("weed", path=folder / "bin")):
        if not (installer := shutil.which("micromamba") or shutil.which("conda")):
            pytest.skip("needs SeaweedFS's weed, or micromamba or conda to install it")
        wanted = ["--override-channels", "-c", "conda-forge", "seaweedfs"]
        subprocess.run([installer, "create", "-y", "-q", "-p", folder, *wanted], check=True)
    return found or folder / "bin/weed"


@pytest.fixture(scope="module")
def server(tmp_path_factory, pytestconfig):
    folder, ports = tmp_path_factory.mktemp("s3"), free_ports(len(LISTENERS))
    keys = [{"accessKey": "tester", "secretKey": SECRET}]
    users = {"identities": [{"name": "tester", "credentials": keys, "actions": ["Admin"]}]}
    (folder / "users.json").write_text(json.dumps(users))
    options = [f"{flag}={port}" for flag, port in zip(LISTENERS, ports, strict=True)]
    options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-dir=.", "-s3"]
    options += ["-s3.config=users.json", "-s3.port.iceberg=0", "-volume.preStopSeconds=0"]
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=100"]
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[-2]}",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with (
        pytest.MonkeyPatch.context() as patch,
        started([seaweed(pytestconfig), "server", *options], folder / "log", cwd=folder) as weed,
    ):
        for name, value in env.items():
            patch.setenv(name, value)
        until(lambda: "Start Seaweed S3 API Server" in weed.log.read_text())
        store = S3FileSystem(endpoint_override=env["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
        store.create_dir("bucket")
        yield store


@pytest.fixture
def prefix(server):
    return f"s3://bucket/{uuid.uuid4().hex}"


def put(url, frame):
    is_parquet = url.endswith(".parquet")
    s3.write_bytes(url, frame.to_parquet() if is_parquet else frame.to_csv(index=False).encode())


def objects(server, prefix):
    found = server.get_file_info(FileSelector(prefix.removeprefix("s3://"), recursive=True))
    return [f"s3://{one.path}" for one in found if one.is_file]


@pytest.mark.parametrize(
    "address",
    [
        f"s3://tester:{SECRET}@bucket/t.csv",
        f"s3://tester:a/{SECRET}@bucket/t.csv",
        f"s3://bucket/t.csv?secret_key={SECRET}",
        f"https://127.0.0.1/t.csv?signature={SECRET}",
    ],
    ids=["user", "slash", "query", "https"],
)
def test_an_address_with_a_secret_is_refused_and_not_repeated(address, capsys):
    for words in ([address], ["t.csv", "--cache", address], ["t.csv", "--out", address]):
        assert run(["train", *words, "--target", "y"]) == 2
    assert run(["predict", "model", address, "--out", "p.csv"]) == 2
    assert SECRET not in capsys.readouterr().err


@slow
@pytest.mark.parametrize("data", ["whole.csv", "parts", "parts/", "parts/*.parquet"])
def test_a_table_on_s3_gives_the_result_of_the_same_one_here(prefix, data):
    frame = customers(600)
    put(f"{prefix}/whole.csv", frame)
    put(f"{prefix}/parts/a.parquet", frame[:200])
    put(f"{prefix}/parts/b.parquet", frame[200:])
    assert quick_train(f"{prefix}/{data}").leaderboard == quick_train(frame).leaderboard


@slow
def test_a_cluster_with_all_on_s3_equals_threads_and_no_secret_is_kept(server, prefix, tmp_path):
    site = Site.with_job(tmp_path)
    put(f"{prefix}/t.csv", TABLE[:2_000])
    arguments = ["train", f"{prefix}/t.csv", "--target", "churn", "--cache", f"{prefix}/cache"]
    with dask_cluster(tmp_path) as cluster:
        done = site.attempt(*arguments, "--dask", cluster.address, "--out", "there")
    assert done.returncode == 0, done.stderr
    assert (
        site.result("train", "t.csv", "--target", "churn", "--out", "here")["tasks"]["cached"] == 0
    )
    assert site.predictions("there/model") == site.predictions("here/model")

    shutil.rmtree(site.workspace / "cache")
    assert site.result(*arguments)["tasks"]["ran"] == 0
    site.run("predict", "here/model", f"{prefix}/t.csv", "--out", "all.csv")
    assert (tmp_path / "all.csv").read_bytes().startswith(site.predictions("here/model"))

    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    written += [*map(s3.read_bytes, objects(server, prefix)), (done.stdout + done.stderr).encode()]
    assert not any(SECRET.encode() in content for content in written)


@slow
def test_an_object_with_a_changed_byte_is_made_again(server, prefix):
    first = quick_train(customers(), cache=prefix)
    (url,) = [url for url in objects(server, prefix) if url.endswith("folds.parquet")]
    s3.write_bytes(url, b"Q" + s3.read_bytes(url)[1:])
    again = quick_train(customers(), cache=prefix)
    assert (again.tasks.ran, again.estimate) == (1, first.estimate)


@slow
def test_an_object_replaced_while_it_is_copied_is_noticed(prefix, tmp_path, monkeypatch):
    put(f"{prefix}/t.csv", customers())
    opened = type(tmp_path).open

    def replace_then_open(path, *arguments):
        s3.write_bytes(
            f"{prefix}/t.csv", s3.read_bytes(f"{prefix}/t.csv").replace(b"plus", b"plux")
        )
        return opened(path, *arguments)

    monkeypatch.setattr(type(tmp_path), "open", replace_then_open)
    with pytest.raises(ChangedWhileRead):
        s3.download(f"{prefix}/t.csv", tmp_path)


@slow
def test_what_is_missing_or_refused_is_named(prefix, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="There is nothing at"):
        quick_train(f"{prefix}/absent.csv")
    with (
        dask_cluster(tmp_path, workers=1, env={"AWS_SECRET_ACCESS_KEY": "wrong"}) as cluster,
        pytest.raises(InputError, match="cannot use the artifacts"),
    ):
        quick_train(customers(), cache=prefix, dask=cluster.address)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    for data, cache in ((f"{prefix}/t.csv", None), (customers(), prefix)):
        with pytest.raises(InputError, match="is refused"):
            quick_train(data, cache=cache)
