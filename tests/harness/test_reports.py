"""index.html, junit.xml and summary.md, from a real run on two releases of a buggy runtime."""

import shutil
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import onnx
import pytest
from markdown_it import MarkdownIt
from toy_project import BUGGY

from opdiff.engine.ir.proto import from_proto
from opdiff.harness.reporting.events import Finished
from opdiff.harness.reporting.report import Entry, Report
from opdiff.harness.reporting.stored import read_report
from opdiff.harness.reporting.writers.documents import page, summary
from opdiff.harness.reporting.writers.drawing import draw
from opdiff.harness.reporting.writers.files import FileWriter
from opdiff.harness.reporting.writers.junit import junit

OLD = f"{BUGGY}@./old-python"
SCRIPT = "<script>document.title='hacked'</script>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not installed")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=offline, timeout=0)


@pytest.fixture
def tab(browser, toy_run):
    """The run's page. It may ask for nothing more, and no script or policy may complain."""
    address = (toy_run.folder / "out" / "index.html").as_uri()
    tab, requests, complaints = browser.new_page(viewport={"width": 1280, "height": 720}), [], []
    tab.set_default_timeout(300_000)
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto(address)
    yield tab
    tab.close()
    assert (requests, complaints) == ([address], [])


@pytest.fixture
def report(toy_run):
    return read_report(toy_run.folder / "out")


def test_the_first_screen_says_what_is_new_and_how_to_see_it(tab, toy_run):
    assert tab.inner_text("h1") == "opdiff 4 new findings"
    commands = tab.locator(".index pre").all()
    assert all(command.bounding_box()["y"] < 600 for command in commands)
    shown = {command.inner_text().split()[2] for command in commands}
    assert shown == {f"cases/{folder.name}" for folder in toy_run.case_folders()}
    assert str(toy_run.folder) not in tab.content()


def test_a_finding_is_shown_in_full(tab):
    card = tab.locator("article", has_text="wrong values in Neg")
    assert card.locator("svg .node").text_content().strip() == "Neg" and card.locator("svg path").count() == 2
    rows = [row.split() for row in card.locator(".values tr").all_inner_texts()]
    assert [row[0] for row in rows] == ["input", "expected", "actual"]
    assert rows[0][2:] == rows[2][2:] != rows[1][2:]
    answers = {row.split()[0]: row.split()[2] for row in card.locator(".answers tr").all_inner_texts()}
    assert {BUGGY: "value", OLD: "pass", "onnxruntime": "pass", "torch": "pass"}.items() <= answers.items()
    upstream = card.locator(".upstream pre").text_content()
    assert all(text in upstream for text in (f"{BUGGY} 2.0", "= Neg (", "expected ", "actual ", "python repro.py"))
    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_markup_in_an_error_stays_text_on_the_page(tab):
    detail = tab.locator("article", has_text="error in Abs").first.locator(".detail").inner_text()
    assert SCRIPT in detail and r"&amp; \x1b[2J\x00" in detail
    assert (tab.title(), tab.locator("script").count(), tab.locator("img").count()) == ("opdiff: 4 new findings", 1, 0)


def test_releases_stand_side_by_side(tab):
    rows = [
        (row.locator("b").inner_text(), *row.locator(".tag, .outcome").all_inner_texts())
        for row in tab.locator("#releases tbody tr").all()
    ]
    assert rows == [
        ("wrong values in Neg", "pass", "value", "regressed"),
        ("crash in Floor", "crash", "pass", "fixed"),
        ("error in Abs", "error", "error", "still fails"),
    ]


def test_the_matrix_is_filtered(tab):
    def operators():
        return tab.locator(".matrix tbody th:visible").all_inner_texts()

    tab.select_option("[name=target]", BUGGY)
    assert operators() == ["Abs", "Ceil", "Floor", "Neg", "Relu"]
    tab.fill("[name=operator]", "flo, ne")
    assert operators() == ["Floor", "Neg"]
    tab.select_option("[name=state]", label="failures")
    assert operators() == ["Neg"] and tab.inner_text("[name=shown]") == "1 operator"
    tab.select_option("[name=target]", OLD)
    assert operators() == ["Floor"]
    tab.select_option("[name=dtype]", "float32")
    assert tab.locator(".matrix thead th:visible").all_inner_texts() == ["", "float32"]


def test_junit_has_a_failure_for_each_new_finding(toy_run):
    root = ElementTree.parse(toy_run.folder / "out" / "junit.xml").getroot()
    suite = root.find(f"testsuite[@name='{BUGGY}']")
    ends = {test.get("name"): [end.tag for end in test] for test in suite}
    assert (ends["Ceil"], ends["Floor"], ends["Relu"], "Neg" in ends) == ([], [], ["skipped"], False)
    assert (suite.get("tests"), suite.get("failures"), root.get("failures")) == ("5", "2", "4")
    [refusal] = [end for end in suite.iter("failure") if end.get("message").startswith("error in Abs")]
    assert all(text in refusal.text for text in (SCRIPT, "]]>", r"\x00", "= Abs (", "opdiff replay cases/"))


def test_markup_stays_text_in_the_summary(report):
    markup = report.unexplained[[entry.ops for entry in report.unexplained].index(["Abs"])].detail
    report.targets[BUGGY].version, report.notes, report.faults = "`a` | <b>\\|", [markup], [markup]
    html = MarkdownIt("commonmark").enable("table").render(summary(report))
    tags = {element.tag for element in ElementTree.fromstring(f"<p>{html}</p>").iter()}
    assert tags == {"p", "h2", "h3", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert "<h2>opdiff: 4 new findings</h2>" in html and "&lt;script&gt;" in html
    assert "<code>`a` | &lt;b&gt;\\|</code>" in html


def test_each_outcome_has_a_section_and_only_known_ones_are_green(report):
    first, second, third, fourth = report.findings
    report.findings = [replace(first, status="known"), replace(second, flaky=True), replace(third, pending=True)]
    report.fixed = [replace(fourth, status="fixed", verdict="pass")]
    assert "0 new, 1 known, 1 flaky, 1 pending, 1 fixed" in summary(report)
    assert [f'<section id="{name}">' in page(report) for name in ("new", "known", "flaky", "pending", "fixed")] == [
        0,
        1,
        1,
        1,
        1,
    ]
    assert '<span class="bad">1 flaky finding, 1 pending failure' in page(report)
    assert ElementTree.fromstring(junit(report)).get("failures") == "2"
    report.findings = [replace(each, status="known") for each in (first, second, third, fourth)]
    assert '<span class="good">Nothing new' in page(report)
    assert ElementTree.fromstring(junit(report)).attrib.keys() == {"name", "time", "tests", "failures", "errors"}


@pytest.mark.parametrize("damaged", ["", "case.json", "model.onnx", "test_data_set_0/input_0.pb"])
def test_a_vanished_or_damaged_case_does_not_cost_the_report(report, tmp_path, damaged):
    entry = next(entry for entry in report.unexplained if entry.ops == ["Neg"])
    if damaged:
        (shutil.copytree(entry.case, tmp_path / "case") / damaged).write_text("{")
    entry.case = str(tmp_path / "case")
    FileWriter(report, tmp_path)(Finished())
    for name in ("index.html", "junit.xml", "summary.md"):
        assert "wrong values in Neg" in (tmp_path / name).read_text()


def test_a_run_that_checked_nothing_does_not_look_clean(tmp_path):
    report = Report({})
    FileWriter(report, tmp_path)(Finished("interrupted"))
    assert "judged nothing" in (tmp_path / "index.html").read_text() and "seed" not in summary(report)
    report.faults = ["Traceback"]
    assert "opdiff itself failed" in page(report) and ElementTree.fromstring(junit(report)).get("errors") == "1"
    report.findings = [Entry("gone", "numpy", "value", ["Neg"], "new")]
    assert ElementTree.fromstring(junit(report)).get("failures") == "1"


def test_a_drawing_has_every_edge_and_no_overlap():
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 19]>
        main (float[n] x, bool unused, bool c) => (float[n] y, float[n] a) <float[1] k = {2}> {
            a = Mul(x, k)
            one = Constant<value = float {1}>()
            b = Clip(a, "", one)
            d = If(c) <then_branch = t () => (float[n] r) { r = Neg(b) },
                       else_branch = e () => (float[n] s) { s = Abs(b) }>
            y = Sum(d, x, x)
        }""")
    drawing = draw(from_proto(model).graph)
    boxes = {box.lines[0]: box for box in drawing.boxes}
    assert boxes["If"].lines[1] == "then_branch={Neg}" and boxes["k"].lines[1] == "float32[1] [2.]"
    assert boxes["Mul"].y == boxes["Constant"].y < boxes["Clip"].y < boxes["If"].y < boxes["Sum"].y
    # Eleven edges, of which those from x to Sum cross three layers each.
    assert len(drawing.edges) == 11 + 2 * 3
    for one, other in combinations(drawing.boxes, 2):
        assert one.y != other.y or one.x + one.width < other.x or other.x + other.width < one.x
    assert all(box.x + box.width <= drawing.width and box.y + box.height <= drawing.height for box in drawing.boxes)
