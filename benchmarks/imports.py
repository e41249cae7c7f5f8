"""Import public Flux repositories, and exit 1 unless each moves over whole and gets no longer."""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from stackgen.features.importers.flux.old import files_read
from stackgen.features.importers.flux.repository import Request, read_clusters, real_kustomize

REPOSITORIES = (
    ("flux2-kustomize-helm-example", "clusters/production", "clusters/staging"),
    ("flux2-multi-tenancy", "clusters/production", "clusters/staging"),
    ("flux2-hub-spoke-example", "hub"),
    ("d1-fleet", "clusters/prod-eu", "clusters/prod-us", "clusters/staging"),
    ("sds-flux-config", "clusters/prod/00"),
    ("sds-flux-config", "clusters/prod/00", "clusters/prod/01", "clusters/stg/00", "clusters/stg/01"),
    ("cloud-native-ref", "clusters/mycluster-0"),
    ("ee-ops", "clusters/gcp", "clusters/prod", "clusters/prod2", "clusters/tencentcloud"),
    ("k8s-gitops", "home=setup/flux/cluster"),
    ("home-ops", "home=kubernetes/flux/cluster"),
)


def stackgen(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "stackgen", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def lines_before(folder: Path, paths: list[str]) -> int:
    """Counts the lines of the files that the clusters' Kustomizations read, each once, without Flux's own."""
    with real_kustomize() as run:
        clusters = read_clusters(Request(folder, paths), run)
    read = {path for cluster in clusters for path in files_read(cluster)}
    return sum(_lines(folder / path) for path in read if not Path(path).name.startswith("gotk-"))


def _lines(file: Path) -> int:
    return len(file.read_bytes().splitlines())


def measure(checkout: Path, folder: Path, paths: list[str]) -> bool:
    """Imports a copy of a checkout, prints its row, and tells whether it meets the goals."""
    shutil.copytree(checkout, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    before = lines_before(folder, paths)
    command = ["import", "flux", ".", *(f"--cluster-path={path}" for path in paths)]
    imported = stackgen(folder, *command, "--format=json")
    if imported.returncode:
        print(f"{checkout.name}: {imported.stderr}")
        return False
    folder.with_suffix(".json").write_text(imported.stdout)
    report = json.loads(imported.stdout)
    found, managed, charts = (
        sum(each["releases"][key] for each in report["clusters"]) for key in ("found", "managed", "charts")
    )
    after = sum(_lines(folder / path) for path in report["written"] if not path.startswith("schemas/"))
    check = stackgen(folder, *command, "--check").returncode
    met = managed >= 0.95 * found and charts >= 0.9 * managed and not check and after <= before
    cells = (
        checkout.name,
        len(paths),
        found,
        managed,
        charts,
        check,
        before,
        after,
        "met" if met else "MISSED",
    )
    print(*cells, sep=" | ", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.imports", description=__doc__)
    parser.add_argument("checkouts", type=Path, help="a folder with a checkout of each, under its name")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the fleets and reports there")
    options = parser.parse_args()
    print("repository | clusters | releases | managed | charts | --check | lines before | lines after")
    with tempfile.TemporaryDirectory(prefix="stackgen-bench-") as scratch:
        results = [
            measure(options.checkouts / name, (options.keep or Path(scratch)) / f"{name}-{len(paths)}", paths)
            for name, *paths in REPOSITORIES
            if name in (options.names or [name])
        ]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
