"""Results as JUnit XML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from stackgen.features.verify.verdicts import details, unchecked
from stackgen.model.report import Report, Verdict

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


class Case(NamedTuple):
    name: str
    outcome: str = ""  # failure, error or skipped; empty if it passed
    message: str = ""
    text: str = ""


class Suite(NamedTuple):
    name: str
    cases: Sequence[Case]
    notes: Sequence[str] = ()
    timestamp: str = ""


def junit_document(title: str, suites: Iterable[Suite]) -> str:
    top = ElementTree.Element("testsuites", name=title)
    for suite in suites:
        element = ElementTree.SubElement(top, "testsuite", name=suite.name)
        element.attrib |= {"timestamp": suite.timestamp} if suite.timestamp else {}
        for case in suite.cases:
            inner = ElementTree.SubElement(element, "testcase", classname=suite.name, name=case.name)
            if case.outcome:
                ElementTree.SubElement(inner, case.outcome, message=case.message).text = case.text
        for note in suite.notes:
            ElementTree.SubElement(element, "system-out").text = note
    for element in (top, *top):
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in _COUNTS.items()}
    ElementTree.indent(top)
    return _NOT_XML.sub("\ufffd", ElementTree.tostring(top, encoding="unicode", xml_declaration=True))


def junit(report: Report) -> str:
    """Returns a report with a suite for each cluster, and a case for each addon."""
    suites = []
    for cluster in report.clusters:
        cases = [_case(f"cluster: {problem.reason}", problem) for problem in cluster.problems]
        cases += [_case(addon.name, addon) for addon in cluster.addons]
        suites.append(Suite(cluster.name, cases, [*unchecked([cluster])], report.time.isoformat()))
    return junit_document("stackgen verify", suites)


def _case(name: str, verdict: Verdict) -> Case:
    if verdict.state == "ready":
        return Case(name)
    return Case(
        name,
        {"paused": "skipped", "unreachable": "error"}.get(verdict.state, "failure"),
        ": ".join(filter(None, (verdict.state, verdict.reason))),
        "\n".join(filter(None, (details(verdict), verdict.hint))),
    )
