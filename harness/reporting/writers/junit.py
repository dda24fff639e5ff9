"""junit.xml: a suite per target, with a test for each bug and for each operator that has no new finding."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ....engine.ir.graph import bare
from ...judging.verdicts import Verdict
from ...text import one_line, printable
from ..cards import Card
from ..report import Report
from ..status import BAD_INPUT, FAILURES, exit_status, shortfall
from ..worklist import Worklist

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def _test(suite: Element, name: str, outcome: str = "", message: str = "", text: str = "") -> None:
    test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=one_line(name))
    if outcome == "system-out":
        SubElement(test, outcome).text = printable(text)
    elif outcome:
        SubElement(test, outcome, message=one_line(message, 500)).text = printable(text)


def _add_bugs(suite: Element, worklist: Worklist, target: str) -> None:
    """A bug stands once, under the newest release that has it."""
    for item in (each for each in worklist.new + worklist.known if each.card.entry.target == target):
        card, others = item.card, [each.command for each in item.others]
        if item.is_known:
            _test(suite, card.folder.name, "skipped", f"known: {card.reason or card.entry.detail}", card.command)
        else:
            labels = ", ".join([item.bug.id, item.bug.severity, *item.tags])
            _test(
                suite,
                card.folder.name,
                "failure",
                f"{card.symptom} ({labels}): {card.entry.detail}",
                "\n".join([card.text, *others]),
            )


def _add_cases(suite: Element, worklist: Worklist, target: str) -> None:
    cards = [*worklist.pending, *map(Card, worklist.report.fixed + worklist.report.passing)]
    for card in (each for each in cards if each.entry.target == target):
        name, detail = card.folder.name, card.entry.detail
        match card.entry.status:
            case "new":
                _test(suite, name, "failure", f"{card.symptom} (pending): {detail}", card.text)
            case "passing":
                _test(suite, name, "skipped", f"does not fail here, but {detail}", card.command)
            case _:
                _test(suite, name, "system-out", text=f"fixed: {card.command}")


def _add_outputs(suite: Element, report: Report, target: str) -> None:
    """One that is wrong by the engine fails through its bug."""
    for each in (result for result in report.outputs if result.target == target):
        name = f"output {each.output}, step {each.step}, against {each.against}"
        outcome = "failure" if each in report.unexpected else "" if each.verdict == Verdict.PASS else "skipped"
        _test(suite, name, outcome, f"{each.verdict}: {each.detail}")


def _add_operators(suite: Element, report: Report, target: str) -> None:
    accused = {op for entry in report.unexplained if entry.target == target for op in entry.ops}
    for op, row in sorted(report.targets[target].support.items()):
        counts = sum(map(Counter, row.values()), Counter[str]())
        if bare(op) not in accused:
            message = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
            _test(suite, op, "" if counts[Verdict.PASS] else "skipped", message)


def junit(worklist: Worklist) -> str:
    report, worst_first = worklist.report, (item.card.entry.target for item in worklist.new)
    root = Element("testsuites", name="opdiff", time=f"{report.seconds:.2f}")
    for name in dict.fromkeys([*worst_first, *report.targets, *(entry.target for entry in report.findings)]):
        suite = SubElement(root, "testsuite", name=one_line(name), timestamp=report.started[:19])
        _add_bugs(suite, worklist, name)
        _add_cases(suite, worklist, name)
        _add_outputs(suite, report, name)
        if results := report.targets.get(name):
            suite.set("time", f"{results.seconds:.2f}")
            _add_operators(suite, report, name)
    status = exit_status(report)
    errors = [(f"fault {number}", "opdiff itself failed", fault) for number, fault in enumerate(report.faults, 1)]
    # Whatever fails the run has to fail a test.
    if status == BAD_INPUT or (status == FAILURES and not report.unexplained and not report.unexpected):
        errors.append(("run", report.error or shortfall(report) or worklist.headline, ""))
    if errors:
        suite = SubElement(root, "testsuite", name="opdiff")
        for name, message, text in errors:
            _test(suite, name, "error", message, text)
    for element in (root, *root):
        element.attrib |= {total: str(len(element.findall(f".//{tag}"))) for total, tag in _TOTALS.items()}
    # junit-10.xsd allows it on a suite only.
    del root.attrib["skipped"]
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'
