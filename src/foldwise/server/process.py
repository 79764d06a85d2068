"""The server's own process. It talks to its parent in lines, and ends when the parent does."""

import asyncio
import gc
import os
import socket
import sys
import threading
from pathlib import Path
from typing import Any

FLUSH_SECONDS = 0.25


def main() -> None:
    go = threading.Event()
    threading.Thread(target=_follow_parent, args=(go,), daemon=True).start()
    host, port = sys.argv[1:] or ("127.0.0.1", "0")
    listener = socket.create_server((host, int(port)))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    gc.disable()  # Collecting during these imports finds nothing, and takes a third of their time.
    import uvicorn
    from prefect.server.api.server import create_app

    _record_promptly()
    app = create_app(ephemeral=not sys.argv[1:])
    go.wait()
    _prepare_database(Path(os.environ["PREFECT_HOME"]))
    gc.freeze()
    gc.enable()
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nobody reads the pipe from here on.
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)).run([listener])


def _record_promptly() -> None:
    """A run ends by waiting for its last tasks to be recorded. Prefect's own setting for this is
    cut to whole seconds, and at 0 the server spins on a core.
    """
    from prefect.server.services import task_run_recorder

    consumer: Any = task_run_recorder.consumer

    def prompt_consumer(**options: Any) -> Any:
        return consumer(**options | {"flush_every": FLUSH_SECONDS})

    task_run_recorder.consumer = prompt_consumer  # type: ignore[assignment]


def _follow_parent(go: threading.Event) -> None:
    # The pipe closes however the parent ends, and SQLite's log makes a sudden exit safe.
    while os.read(sys.stdin.fileno(), 16):
        go.set()
    os._exit(0)


def _prepare_database(home: Path) -> None:
    """Migrate once for each Prefect version, and one process at a time."""
    import prefect
    from filelock import FileLock
    from prefect.server.database import provide_database_interface

    marker = home / "migrated"
    with FileLock(home / "migration.lock"):
        is_current = marker.exists() and marker.read_text() == prefect.__version__
        if not (is_current and (home / "prefect.db").exists()):
            asyncio.run(provide_database_interface().create_db())
            marker.write_text(prefect.__version__)


if __name__ == "__main__":
    main()
