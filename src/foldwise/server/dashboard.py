"""The workspace's long-lived Prefect server, with its UI and scheduler."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from foldwise.errors import InputError
from foldwise.files import replacing
from foldwise.server.embedded import ServerProcess, new_password
from foldwise.workspace import Workspace

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 4200


@dataclass(frozen=True)
class Dashboard:
    address: str
    password_file: Path

    @property
    def url(self) -> str:
        return f"{self.address}/api"

    @property
    def auth(self) -> str:
        return self.password_file.read_text("utf-8").strip()


def running_dashboard(workspace: Workspace) -> Dashboard | None:
    """It holds a lock while it lives, so an address that a killed one left is never used."""
    home = workspace.root / "prefect"
    if not (home / "address").exists():
        return None
    try:
        with FileLock(home / "dashboard.lock", timeout=0.1):
            (home / "address").unlink(missing_ok=True)
            return None
    except Timeout:
        return Dashboard((home / "address").read_text("utf-8"), home / "password")


@contextmanager
def serving(
    workspace: Workspace, host: str = LOOPBACK, port: int = DEFAULT_PORT
) -> Iterator[tuple[Dashboard, ServerProcess]]:
    home, lock = workspace.prefect, FileLock(workspace.prefect / "dashboard.lock")
    if other := running_dashboard(workspace):
        raise InputError(f"This workspace's dashboard is already running, at {other.address}.")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise InputError("This workspace's dashboard is already starting.") from None
    server = None
    try:
        port = _free_port(host, port)
        reached_at = LOOPBACK if host == "0.0.0.0" else host
        dashboard = Dashboard(f"http://{reached_at}:{port}", _password_file(home))
        settings = {
            "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": dashboard.address,
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "true",  # For automations' notifications.
        }
        server = ServerProcess(workspace, dashboard.auth, settings, [host, str(port)])
        _ = server.url  # Waits until it listens.
        with replacing(home / "address") as draft:
            draft.write_text(dashboard.address, "utf-8")
        yield dashboard, server
    finally:
        (home / "address").unlink(missing_ok=True)
        if server:
            server.stop()
        lock.release()


def _free_port(host: str, port: int) -> int:
    try:
        with socket.create_server((host, port)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Give another --port.") from None


def _password_file(home: Path) -> Path:
    path = home / "password"
    if not (path.exists() and path.read_text("utf-8").strip()):
        with open(path, "w", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
            file.write(f"{new_password()}\n")
    return path
