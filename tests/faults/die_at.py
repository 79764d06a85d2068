"""Runs the command, and is killed outright just before its Nth write that matches a pattern.

python die_at.py PATTERN N ARGUMENT...
"""

import itertools
import os
import re
import sys

import psutil

from foldwise.cli.main import main

pattern, nth = re.compile(sys.argv.pop(1)), int(sys.argv.pop(1))
matches = itertools.count(1)


def watch(event, details):
    is_write = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if is_write or event in ("os.mkdir", "os.rename", "shutil.rmtree"):
        path = details[1] if event == "os.rename" else details[0]
        if pattern.search(f"{event} {path}") and next(matches) == nth:
            psutil.Process().kill()


sys.addaudithook(watch)
main()
