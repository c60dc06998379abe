"""JUnit XML: a test case for each host, and for each item."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fleet.redact import printable
from fleet.report.account import RUNNING, Account, Outcome, timestamp

# A failure is a check that did not hold. An error is one that could not be made.
_ELEMENTS = {
    "failed": "failure",
    "unreachable": "error",
    "unknown": "error",
    "yielded": "error",
    "skipped": "skipped",
    RUNNING: "skipped",
}
_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
# XML 1.0, section 2.2, also forbids these two.
_NON_CHARACTERS = re.compile("[\ufffe\uffff]")
_LONGEST_OUTPUT = 10_000


def of_run(account: Account) -> bytes:
    row = account.row
    root = _add(None, "testsuites", name=row.name, time=f"{account.ended - row.started:.3f}")
    root.attrib.update(_totals([*account.hosts, *account.items]))
    _suite(root, account, row.name, account.hosts)
    if account.items:
        _suite(root, account, f"{row.name}: items", account.items)
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _suite(root: Element, account: Account, name: str, outcomes: Sequence[Outcome]) -> None:
    row = account.row
    suite = _add(root, "testsuite", name=name, **_totals(outcomes))
    suite.attrib.update(time=root.attrib["time"], timestamp=timestamp(row.started)[:19])
    properties = _add(suite, "properties")
    facts = {"run": row.id, "trace_id": row.trace_id, "state": account.state}
    if row.retry_of:
        facts |= {"retry_of": row.retry_of, "hosts_of_job": account.hosts_of_job}
    for key, value in facts.items():
        _add(properties, "property", name=key, value=value)
    for outcome in outcomes:
        case = _add(suite, "testcase", classname=name, name=outcome.name)
        case.set("time", f"{outcome.seconds:.3f}")
        if outcome.status != "ok":
            _problem(case, outcome)
        steps = [each.result for each in outcome.steps]
        lines = [f"From the earlier run {outcome.run}."] if outcome.run != row.id else []
        lines += [f"{step.status:<8} {step.ms:>6} ms  {step.name}" for step in steps]
        lines += [f"{measure}: {seconds} s" for measure, seconds in outcome.measures.items()]
        if told := "\n".join([*lines, outcome.output[-_LONGEST_OUTPUT:]]).strip():
            _add(case, "system-out", told)


def _problem(case: Element, outcome: Outcome) -> None:
    tag, error, step = _ELEMENTS[outcome.status], outcome.error, outcome.failed_step
    if error is None or tag == "skipped":
        _add(case, tag, message=error.message if error else outcome.status)
        return
    where = f" at {step.result.name!r}" if step else ""
    text = f"{outcome.status}{where}: {error.message}\n{error.hint}"
    _add(case, tag, text, type=error.code.value, message=error.message)


def _totals(outcomes: Sequence[Outcome]) -> dict[str, str]:
    tags = [_ELEMENTS.get(each.status) for each in outcomes]
    return {"tests": str(len(tags))} | {name: str(tags.count(tag)) for name, tag in _TOTALS.items()}


def _add(parent: Element | None, tag: str, text: str = "", **attributes: str) -> Element:
    clean = {name: _legal(value) for name, value in attributes.items()}
    element = Element(tag, clean) if parent is None else SubElement(parent, tag, clean)
    element.text = _legal(text)
    return element


def _legal(text: str) -> str:
    return _NON_CHARACTERS.sub("\ufffd", printable(text))
