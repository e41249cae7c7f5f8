"""Reports that were made elsewhere: files, folders, agents' URLs, or the agents' git repository."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from stackgen.adapters.disk.files import read_limited
from stackgen.adapters.git.reports import fetch_reports
from stackgen.base import limits
from stackgen.base.errors import InputError, Mark, Problems, over_size, redact
from stackgen.base.tree import dotted
from stackgen.features.verify.health.halves import joined
from stackgen.model.inputs.formats import check_format
from stackgen.model.report import ClusterReport, Report
from stackgen.yamlio.text import decode

_TOO_BIG = "report on fewer clusters in each file"


class Dated(NamedTuple):
    time: datetime
    report: ClusterReport
    source: str
    failed: Dated | None = None  # the newest of the cluster's reports that says `failed`


def read_reports(sources: Iterable[str], problems: Problems) -> dict[str, Dated]:
    """Read each cluster's newest report. A silent agent, or one bad report among many, is a warning."""
    newest: dict[str, Dated] = {}
    failed: dict[str, Dated] = {}
    from_spokes: dict[str, Dated] = {}
    for name, content, alone in _contents(list(sources), problems):
        try:
            report = _parse(content, name)
        except InputError as error:
            if alone:
                raise
            problems.warn(str(error), Mark(name), "it is left out")
            continue
        for cluster in report.clusters:
            whole = (newest, failed) if cluster.state == "failed" else (newest,)
            for kept in (from_spokes,) if cluster.workloads_only else whole:
                if cluster.name not in kept or kept[cluster.name].time < report.time:
                    kept[cluster.name] = Dated(report.time, cluster, name)
    for name, own in from_spokes.items():
        if hub := newest.get(name):
            both = joined(hub.report, hub.time, own.report, own.time)
            # It is only as ready as its older half says.
            rests_on_both = both.good and both is not hub.report and not both.workloads_unchecked
            newest[name] = Dated(min(hub.time, own.time) if rests_on_both else hub.time, both, hub.source)
        else:
            message = f"only the workloads of the spoke {name} are reported"
            problems.warn(message, Mark(own.source), "add the reports of its hub's agent")
    return {name: dated._replace(failed=failed.get(name)) for name, dated in newest.items()}


def _contents(sources: list[str], problems: Problems) -> Iterator[tuple[str, bytes | Path | None, bool]]:
    """Yields each report's name, its bytes or file (None if too big), and whether it was asked for alone."""
    agents = []
    for source in sources:
        path, name = Path(source), redact(source)
        is_web = source.startswith(("http://", "https://"))
        if source.startswith(("git+", "ssh://", "git@", "file://")) or source.rstrip("/").endswith(".git"):
            url = str(path.resolve()) if path.exists() else source.removeprefix("git+")
            found = fetch_reports(url, limits.REPORT_BYTES)
            yield from ((f"{name} {branch}", content, False) for branch, content in found.items())
        elif is_web:
            agents.append(source)
        elif path.is_dir():
            yield from ((str(file), file, False) for file in sorted(path.rglob("*.json")) if file.is_file())
        elif path.exists():
            yield source, path, True
        else:
            raise InputError(
                f"there are no reports at {name}", hint="give a file, a folder, an agent's URL or a git URL"
            )
    if agents:
        yield from _ask_agents(agents, problems.warn)


def _ask_agents(urls: list[str], warn: Callable[[str, None, str], None]) -> Iterator[tuple[str, bytes, bool]]:
    import httpx

    from stackgen.adapters.http import http_client

    def ask(url: str) -> bytes | str:
        try:
            address = httpx.URL(url)
            with client.stream(
                "GET", address.copy_with(path="/status") if address.path == "/" else address
            ) as response:
                if response.status_code != 200:
                    return f"it answered {response.status_code}"
                body = b""
                for chunk in response.iter_bytes(1 << 20):
                    if len(body := body + chunk) > limits.FILE_BYTES:
                        return "its answer is too big"
                return body
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return str(error) or type(error).__name__

    with http_client(timeout=10) as client, ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(ask, urls))
    for url, answer in zip(urls, answers, strict=True):
        if isinstance(answer, str):
            warn(f"no report from {redact(url)}: {answer}", None, "its clusters count as not ready")
        else:
            yield redact(url), answer, False


def _parse(content: bytes | Path | None, name: str) -> Report:
    if content is None:
        raise over_size(name, limits.REPORT_BYTES, _TOO_BIG)
    if isinstance(content, Path):
        content = read_limited(content, limits.REPORT_BYTES, _TOO_BIG)
    text = decode(content, name)
    check_format(text, name)
    try:
        report = Report.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        hint = "use the output of `verify -o json`, or of an agent"
        where = f"{dotted(first['loc'])}: " if first["loc"] else ""
        raise InputError(
            f"this is not a stackgen/v1 Report ({where}{first['msg']})", Mark(name), hint
        ) from None
    return report
