"""Writes the results of rule tests as JUnit XML, which CI services display."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from dagcue.rule_files.written import Finding
from dagcue.testing.run_tests import Result

# XML 1.0 cannot hold these characters, even escaped.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {"failed": "failure", "error": "error"}


def junit_report(results: Sequence[Result], errors: Sequence[Finding]) -> bytes:
    """Returns the report. An error in a file, which keeps the tests from running, is a case of its own."""
    cases = [*results, *map(_as_result, errors)]
    counts = Counter(each.status for each in cases)
    totals = {"tests": len(cases), "failures": counts["failed"], "errors": counts["error"], "skipped": 0}
    root = Element("testsuites")
    seconds = f"{sum(each.seconds for each in cases):.3f}"
    suite = _add(root, "testsuite", name="dagcue", time=seconds, **totals)
    for each in cases:
        place = {"classname": each.file, "file": each.file, "line": each.line or 1}
        case = _add(suite, "testcase", name=each.test, time=f"{each.seconds:.3f}", **place)
        if each.status != "passed":
            why = f"\n\nAt {each.at}:\n{each.why}" if each.why else ""
            problem = _add(case, _TAGS[each.status], message=each.message)
            problem.text = _clean(f"{each.file}:{each.line or 1}: {each.message}{why}")
    report: bytes = tostring(root, "utf-8", xml_declaration=True)
    return report


def _as_result(error: Finding) -> Result:
    return Result(error.field or "file", "error", error.file, error.line, 0, error.message)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: _clean(str(value)) for name, value in attributes.items()})


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
