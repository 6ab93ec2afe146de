"""The demo: a conversation of synthetic voices, with a temporary database."""

import tempfile
from pathlib import Path

from vqlive.audio.directories import group_files_by_speaker
from vqlive.database import Database
from vqlive.system.paths import get_resource_path

GUEST_NAME = "Sam"


def list_demo_names() -> list[str]:
    return [*group_files_by_speaker(get_resource_path("demo/voices")), GUEST_NAME]


class Demo:
    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(
            prefix="vqlive-demo-", ignore_cleanup_errors=True
        )
        self.database_path = Path(self._directory.name) / "demo.db"
        self.conversation_path = get_resource_path("demo/conversation.opus")

    def enroll_speakers(self) -> None:
        database = Database(self.database_path, preset="robust")
        for name, files in group_files_by_speaker(get_resource_path("demo/voices")).items():
            database.enroll(name, *files, force=True)  # skipping the checks is faster

    def close(self) -> None:
        self._directory.cleanup()
