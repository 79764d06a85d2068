"""Starting and stopping the server. Nothing heavy is imported here, so that it starts first."""

import atexit
import contextlib
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence

from foldwise.workspace import Workspace

SERVER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    # One by one, as is the default, the server falls seconds behind a run.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.3",
}


class ServerProcess:
    """It imports at once, but leaves the workspace's database alone until it is told to `go`."""

    def __init__(
        self, workspace: Workspace, auth: str, settings: Mapping[str, str], address: Sequence[str]
    ) -> None:
        """Given a host and port as its `address`, it also serves the UI and runs schedules."""
        home, self.auth = workspace.prefect, auth
        self._port = b""
        self.log = home / "server.log"
        inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("PREFECT_")}
        own = {"PREFECT_HOME": str(home), "PREFECT_SERVER_API_AUTH_STRING": self.auth}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "foldwise.server.process", *address],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd=home,
                env=inherited | SERVER_SETTINGS | dict(settings) | own,
                # Ctrl-C is for the run, which needs the server to record how it ended.
                start_new_session=True,
            )
        atexit.register(self.stop)

    def go(self) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # `url` reports a server that has died.
            self.process.stdin.write(b"go\n")

    @property
    def url(self) -> str:
        """Waits until it listens."""
        assert self.process.stdout is not None
        with _starting:
            if not self._port:
                self.go()
                self._port = self.process.stdout.readline().strip()
        if not self._port.isdigit():
            raise OSError(f"The Prefect server did not start. See {self.log}.")
        return f"http://127.0.0.1:{int(self._port)}/api"

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        with self.process:
            self.process.kill()


_servers: dict[Workspace, ServerProcess] = {}
_starting = threading.Lock()


def embedded_server(workspace: Workspace) -> ServerProcess:
    """One for the life of this process, so that a second run does not wait for it."""
    with _starting:
        if workspace not in _servers or not _servers[workspace].is_running:
            _servers[workspace] = ServerProcess(workspace, new_password(), {}, [])
        return _servers[workspace]


def new_password() -> str:
    return f"foldwise:{secrets.token_urlsafe(24)}"


def stop_servers() -> None:
    while _servers:
        _servers.popitem()[1].stop()
