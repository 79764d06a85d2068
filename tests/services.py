"""Real processes for the tests: the command in a workspace of its own, Dask, and an S3 server."""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager

import psutil
from prefect.client.orchestration import SyncPrefectClient
from samples import command, customers

TABLE = customers(4_000)
JOB = 'name = "churn"\ndata = "t.csv"\ntarget = "churn"\npreset = "fast"\nfolds = 2\n'
ENDLESS = "outliers = 'off'\nrecipe = 'long'\n[recipes.long.params]\nn_estimators = 1000000\n"


def until(is_done, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := is_done()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return outcome


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


def are_gone(processes):
    _, left = psutil.wait_procs(processes, timeout=5)
    return all(one.status() == psutil.STATUS_ZOMBIE for one in left)


@contextmanager
def started(arguments, log, env=None, cwd=None):
    """A process that writes to `process.log`, and is ended on leaving."""
    options = {"env": os.environ | (env or {}), "cwd": cwd, "stderr": subprocess.STDOUT}
    with (
        log.open("w") as out,
        psutil.Popen(list(map(str, arguments)), stdout=out, **options) as one,
    ):
        one.log = log
        try:
            yield one
        finally:
            if one.poll() is None:
                one.terminate()
                if psutil.wait_procs([one], timeout=30)[1]:
                    one.kill()


class Site:
    """A folder with a job, its table and its workspace."""

    def __init__(self, folder):
        self.folder, self.workspace = folder, folder / "workspace"
        self.env, self._logs = {"FOLDWISE_HOME": str(self.workspace)}, 0

    @classmethod
    def with_job(cls, folder):
        site = cls(folder)
        site.deliver(TABLE[:2_000])
        TABLE[:20].to_csv(folder / "probe.csv", index=False)
        (folder / "job.toml").write_text(JOB)
        return site

    def attempt(self, *arguments, **options):
        return command(*arguments, env=self.env, cwd=self.folder, **options)

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def result(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def python(self, *arguments):
        self._logs += 1
        log = self.folder / f"{self._logs}.log"
        return started([sys.executable, *arguments], log, self.env, self.folder)

    def start(self, *arguments):
        return self.python("-m", "foldwise", *arguments)

    @contextmanager
    def dashboard(self, port=0):
        with self.start("dashboard", "--port", port) as process:
            until(lambda: "Log in" in process.log.read_text())
            self.address = re.search(r"http://127\.0\.0\.1:\d+", process.log.read_text())[0]
            self.password = (self.workspace / "prefect/password").read_text().strip()
            yield process

    def deliver(self, frame):
        frame.to_csv(self.folder / "next.csv", index=False)
        (self.folder / "next.csv").replace(self.folder / "t.csv")

    def predictions(self, model="churn"):
        self.run("predict", model, "probe.csv", "--out", "p.csv")
        return (self.folder / "p.csv").read_bytes()

    def client(self):
        return SyncPrefectClient(f"{self.address}/api", auth_string=self.password)

    def runs(self, name):
        with self.client() as client:
            return [run for run in client.read_flow_runs() if run.name == name]

    def states(self, table):
        """Of the rows of `flow_run` or `task_run`, as the dashboard would show them."""
        with closing(
            sqlite3.connect(self.workspace / "prefect/prefect.db", timeout=30)
        ) as database:
            return [row[0] for row in database.execute(f"SELECT state_type FROM {table}")]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, []
        self.address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
        self.scheduler = self._dask("scheduler", "scheduler", "--host", self.address)
        until(lambda: "Scheduler at" in self.scheduler.log.read_text())

    def add_workers(self, count, env=None, prefix=()):
        """Each has a workspace of its own, as on another machine."""
        for _ in range(count):
            name = f"worker-{len(self.workers)}"
            options = ["--host", "127.0.0.1", "--nthreads", 1, "--no-nanny"]
            own = {"FOLDWISE_HOME": str(self.folder / name)} | (env or {})
            self.workers.append(
                self._dask(name, "worker", self.address, *options, env=own, prefix=prefix)
            )
        until(lambda: all("Registered to" in one.log.read_text() for one in self.workers))

    def _dask(self, name, *arguments, env=None, prefix=()):
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        words = [*prefix, sys.executable, "-m", "dask", *arguments, *quiet]
        return self.stack.enter_context(
            started(words, self.folder / f"{name}.log", env, self.folder)
        )


@contextmanager
def dask_cluster(folder, workers=2, env=None):
    with ExitStack() as stack:
        cluster = Cluster(folder, stack)
        cluster.add_workers(workers, env)
        yield cluster
