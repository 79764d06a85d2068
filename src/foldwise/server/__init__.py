"""The Prefect server that a run brings when the user has none.

Importing this package switches off the usage reports that Prefect would send as it is imported.
"""

import os

os.environ.setdefault("DO_NOT_TRACK", "1")
