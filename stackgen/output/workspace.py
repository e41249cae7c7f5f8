"""A fleet on disk, as one attempt of a transaction finds it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from stackgen.adapters.disk.cache import is_cache_on
from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.disk.observed import ObservedFiles
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import ExternalError
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import empty_wave_problems
from stackgen.output.baseline import WorkingCopy
from stackgen.output.cache import RenderCache
from stackgen.output.changeset import ChangeSet, compare
from stackgen.output.location import output_folder
from stackgen.output.options import RenderOptions
from stackgen.output.state.history import History


@dataclass(frozen=True, kw_only=True)
class Workspace:
    root: Path
    options: RenderOptions
    reporter: Reporter
    files: ObservedFiles
    compiler: Compiler
    baseline: WorkingCopy
    checkout: Checkout | None  # of the output, if the command commits

    @classmethod
    def load(
        cls, root: Path, options: RenderOptions, reporter: Reporter, *, lenient: bool = False
    ) -> Workspace:
        """Loads the inputs, and finds the output and its checkout. `lenient` is as for `load_fleet`."""
        files = ObservedFiles(DiskFiles(root))
        compiler = Compiler.load(files, options.selection, cached=is_cache_on(), lenient=lenient)
        output = output_folder(root, options.output, compiler.fleet.output)
        commits = options.commit or options.push
        checkout = find_checkout(output) if commits else None
        if commits and not checkout:
            raise ExternalError(
                f"{output} is not in a git repository", hint="run `git init`, or leave out --commit"
            )
        baseline = WorkingCopy(
            output, History.of(output), root=None if options.output else root, commits=commits
        )
        return cls(
            root=root,
            options=options,
            reporter=reporter,
            files=files,
            compiler=compiler,
            baseline=baseline,
            checkout=checkout,
        )

    @property
    def output(self) -> Path:
        return self.baseline.output

    def compare(self) -> ChangeSet:
        """Compares the loaded fleet with the output. The cache never serves an edited fleet."""
        self.compiler.problems.add(x for x in empty_wave_problems(self.compiler.fleet) if not x.warning)
        cache = RenderCache.load(self.files, self.compiler)
        deep = bool(self.options.deep) if self.options.check else self.options.deep
        return compare(self.compiler, self.baseline, self.reporter, cache=cache, deep=deep)
