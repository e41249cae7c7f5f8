"""A report as JUnit XML: a suite per cluster, a case per addon."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from stackgen.features.verify.verdicts import details, unchecked
from stackgen.model.report import Report, Verdict

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(report: Report) -> str:
    suites = ElementTree.Element("testsuites", name="stackgen verify")
    for cluster in report.clusters:
        suite = ElementTree.SubElement(
            suites, "testsuite", name=cluster.name, timestamp=report.time.isoformat()
        )
        for problem in cluster.problems:
            _case(suite, cluster.name, f"cluster: {problem.reason}", problem)
        for addon in cluster.addons:
            _case(suite, cluster.name, addon.name, addon)
        for note in unchecked([cluster]):
            ElementTree.SubElement(suite, "system-out").text = note
    for element in (suites, *suites):
        element.attrib |= {name: str(len(element.findall(f".//{tag}"))) for name, tag in _COUNTS.items()}
    ElementTree.indent(suites)
    return _NOT_XML.sub("\ufffd", ElementTree.tostring(suites, encoding="unicode", xml_declaration=True))


def _case(suite: ElementTree.Element, cluster: str, name: str, verdict: Verdict) -> None:
    case = ElementTree.SubElement(suite, "testcase", classname=cluster, name=name)
    if verdict.state != "ready":
        tag = {"paused": "skipped", "unreachable": "error"}.get(verdict.state, "failure")
        outcome = ElementTree.SubElement(
            case, tag, message=": ".join(filter(None, (verdict.state, verdict.reason)))
        )
        outcome.text = "\n".join(filter(None, (details(verdict), verdict.hint)))
