"""The entry point: arguments in, exit status out."""

import io
import logging
import os
import signal
import sys
import threading
import traceback
from typing import NoReturn

from foldwise.cli.parser import parse
from foldwise.errors import DISK_FULL, InputError
from foldwise.workspace import workspace

GRACE_SECONDS = 8
ROOM_ADVICE = "Make room, as with `foldwise cache prune`, and run again."


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    for kind in (signal.SIGINT, signal.SIGTERM):
        signal.signal(kind, _interrupt)
    log = logging.getLogger("foldwise")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Its failures reach us as errors. A filter, as Prefect re-enables disabled loggers.
    logging.getLogger("distributed.client").addFilter(lambda _: False)
    logging.raiseExceptions = False  # Or Prefect prints each log line that a server misses.
    status = run(sys.argv[1:])
    if connection := sys.modules.get("foldwise.server.connection"):
        logging.disable()  # The last word has been said.
        connection.disconnect()
    sys.stdout.flush()
    # Everything is written, and tearing down the imported libraries would take half a second.
    os._exit(status)


def run(arguments: list[str]) -> int:
    try:
        given = parse(arguments or ["--help"])
        from foldwise.cli.commands import COMMANDS

        name = given.pop("command")
        COMMANDS[name](name, given)
    except InputError as error:
        return _fail(str(error), 2)
    except MemoryError:
        return _fail("Out of memory. Use a larger machine, or fewer rows or columns.", 2)
    except Exception as error:  # noqa: BLE001 (the server must still be stopped)
        if getattr(error, "errno", None) in DISK_FULL or workspace().is_full:
            return _fail(f"The disk is full. {ROOM_ADVICE} ({error})", 1)
        if isinstance(error, OSError):
            return _fail(str(error), 1)
        traceback.print_exc()
        return 1
    except SystemExit:
        raise
    except BaseException:  # noqa: BLE001 (Ctrl-C, or SIGTERM as Prefect raises it)
        return _fail("Stopped. A rerun will reuse the tasks that finished.", 1)
    return 0


def _interrupt(*_: object) -> NoReturn:
    # Python drops an exception that is raised in a finaliser, and native code may not return soon.
    last_resort = threading.Timer(GRACE_SECONDS, os._exit, [1])
    last_resort.daemon = True
    last_resort.start()
    raise KeyboardInterrupt


def _fail(message: str, status: int) -> int:
    from foldwise.findings import printable

    print(f"foldwise: {printable(message)}", file=sys.stderr)
    return status
