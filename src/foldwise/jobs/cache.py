"""Where a run keeps its artifacts: a folder, or a prefix on S3."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from foldwise import s3
from foldwise.files import make_folder
from foldwise.workspace import workspace


@dataclass(frozen=True)
class Cache:
    location: str

    @classmethod
    def at(cls, setting: str | None) -> Cache:
        if setting and s3.is_url(setting):
            return cls(setting.rstrip("/"))
        folder = Path(setting).expanduser().resolve() if setting else workspace().cache
        make_folder(folder)
        return cls(str(folder))

    @property
    def is_remote(self) -> bool:
        return s3.is_url(self.location)

    @property
    def local(self) -> Path:
        """Where this machine has the artifacts, or its copies of them."""
        return workspace().cache if self.is_remote else Path(self.location)

    def read(self, name: str) -> bytes:
        if self.is_remote:
            return s3.read_bytes(f"{self.location}/{name}")
        return (self.local / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        if self.is_remote:
            s3.write_bytes(f"{self.location}/{name}", content)
        else:
            (self.local / name).write_bytes(content)

    def remove(self, name: str) -> None:
        if self.is_remote:
            s3.remove(f"{self.location}/{name}")
        else:
            (self.local / name).unlink()

    def publish(self, folder: Path) -> str:
        """Make a finished folder under `local` known to other machines. Returns its location."""
        if not self.is_remote:
            return str(folder)
        location = f"{self.location}/{folder.relative_to(self.local).as_posix()}"
        s3.upload(folder, location)
        return location
