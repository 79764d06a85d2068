"""Prefect tasks. Each reads references, calls the library, and leaves a cached artifact."""

import foldwise.server  # noqa: F401 (switches telemetry off before Prefect is imported)
