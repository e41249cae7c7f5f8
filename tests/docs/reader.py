"""Someone who does what a page says."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig

from tests.bed import git
from tests.docs import pages


class Reader:
    """Follows a page's blocks in `folder`. `stand_ins` replace text in them, such as example.com's URLs.

    | Block | What is done |
    | `yaml`, headed `# path` | The file is written |
    | `diff`, headed `# path` | The file is edited |
    | `python` | It runs as a script |
    | `sh`, `console` | Each command runs. It must exit 0, or as its comment `# exits N` says |

    The output that a `console` block shows must be printed, in that order. `…` stands for any text.
    """

    def __init__(self, folder, stand_ins, programs=(), **env):
        self.folder, self.stand_ins = folder, stand_ins
        path = [sysconfig.get_path("scripts"), *(str(program.parent) for program in programs)]
        self.env = git.environment() | {"PATH": os.pathsep.join([*path, os.environ["PATH"]]), **env}
        self._done = set()

    def follow(self, page, *sections):
        """Follow these sections, or else all that are left."""
        blocks = self.left(page, *sections)
        assert blocks and set(sections) <= {block.section for block in blocks}, f"not in {page}: {sections}"
        for block in blocks:
            self._done.add(block)
            if block.language in ("yaml", "diff"):
                self._write(block)
            if block.language == "python":
                self.run(shlex.join([sys.executable, "-c", block.text]), where=block)
            for command, shown in block.commands:
                self.run(command, shown, block)

    def follow_opening(self, page):
        self.follow(page, pages.read(page).anchors[0])

    def skip(self, page, section):
        self._done.update(self.left(page, section))

    def left(self, page, *sections):
        blocks = [block for block in pages.read(page).blocks if block not in self._done]
        return [block for block in blocks if not sections or block.section in sections]

    def run(self, command, shown=(), where="the test"):
        if command.startswith("cd "):
            self.folder = (self.folder / command.removeprefix("cd ")).resolve(strict=True)
            return
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", self._local(command)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=660,
        )
        print(said := f"{where}: $ {command}\n{done.stdout}")
        code = re.search(r"# exits (\d)$", command)
        assert done.returncode == (int(code[1]) if code else 0), said
        printed = iter(done.stdout.splitlines())
        for line in shown:
            pattern = re.escape(self._local(line)).replace("…", ".*")
            assert any(re.fullmatch(pattern, each) for each in printed), f"no line '{line}' in {said}"

    def _write(self, block):
        assert block.file, f"{block} names no file"
        file, text = self.folder / block.file, self._local(block.text)
        if block.language == "diff":
            lines = text.splitlines(keepends=True)[1:]
            old, new = ("\n" + "".join(x[1:] for x in lines if x[0] in kept) for kept in (" -", " +"))
            text = file.read_text()
            assert text.count(old) == 1, f"{block} doesn't fit {block.file}:\n{text}"
            text = text.replace(old, new)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def _local(self, text):
        for original, stand_in in self.stand_ins.items():
            text = text.replace(original, stand_in)
        return text
