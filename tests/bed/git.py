"""Git checkouts that don't depend on the user's configuration."""

import os
from pathlib import Path
from typing import Self

from tests.bed import process


def environment() -> dict[str, str]:
    """Return an environment in which git has an identity and reads no user or system settings."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_AUTHOR_NAME": "Test",
        "GIT_AUTHOR_EMAIL": "test@example.com",
        "GIT_COMMITTER_NAME": "Test",
        "GIT_COMMITTER_EMAIL": "test@example.com",
    }


def run(folder: Path, *args: str | Path) -> str:
    """Run git in a folder and return what it printed."""
    return process.run("git", *args, cwd=folder, env=environment()).stdout.strip()


class Checkout:
    """A work tree on the branch `main`, whose `origin` is `url`."""

    def __init__(self, folder: Path, url: str):
        self.folder = folder
        self.url = url

    @classmethod
    def init(cls, folder: Path, url: str) -> Self:
        folder.mkdir(parents=True, exist_ok=True)
        run(folder, "init", "--quiet", "--initial-branch=main")
        run(folder, "remote", "add", "origin", url)
        return cls(folder, url)

    def git(self, *args: str | Path) -> str:
        return run(self.folder, *args)

    def head(self) -> str:
        return self.git("rev-parse", "HEAD")

    def commit(self, message: str = "Edit") -> str:
        """Commit the whole work tree and return the commit's id."""
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.head()

    def push(self) -> None:
        self.git("push", "--quiet", "--tags", "origin", "HEAD:refs/heads/main")
