"""index.html, junit.xml and summary.md, from a real run on two releases of a buggy runtime."""

import re
import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from in_process import example, model
from markdown_it import MarkdownIt
from toy_project import BUGGY, OPDIFF, RIGHT, fuzz

from opdiff.engine.ir.proto import from_proto
from opdiff.harness.baseline.case import read_case
from opdiff.harness.baseline.site import Site
from opdiff.harness.baseline.store import Store
from opdiff.harness.judging.compare import compare
from opdiff.harness.reporting.events import Finished
from opdiff.harness.reporting.report import Entry, Report
from opdiff.harness.reporting.stored import read_report
from opdiff.harness.reporting.worklist import Worklist
from opdiff.harness.reporting.writers import documents
from opdiff.harness.reporting.writers.drawing import draw
from opdiff.harness.reporting.writers.files import FileWriter

OLD = f"{BUGGY}@./old-python"
SCRIPT = "<script>document.title='hacked'</script>"
HEADLINE = "2 new bugs, of them 1 regression, 1 more only in older releases"
TITLES = [f"{BUGGY}: {symptom}" for symptom in ("wrong values in Neg", "error in Abs", "crash in Floor")]


def page(report):
    return documents.page(Worklist(report))


def summary(report):
    return documents.summary(Worklist(report))


def junit(report):
    return documents.junit(Worklist(report))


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
    assert ({each.partition("?")[0] for each in requests}, complaints) == ({address}, [])


@pytest.fixture
def report(toy_run):
    return read_report(toy_run.folder / "out")


def test_the_first_screen_says_what_is_new_and_how_to_see_it(tab, toy_run):
    assert tab.inner_text("h1") == f"opdiff {HEADLINE}"
    assert tab.locator(".index a").all_inner_texts() == TITLES
    assert all(command.bounding_box()["y"] < 600 for command in tab.locator(".index a").all())
    shown = {command.inner_text().split()[2] for command in tab.locator("article > .copyable pre").all()}
    assert shown == {f"cases/{folder.name}" for folder in toy_run.case_folders()}
    assert str(toy_run.folder) not in tab.content()


def test_a_finding_is_shown_in_full(tab):
    card = tab.locator("article", has_text="wrong values in Neg")
    assert card.locator("svg .node").text_content().strip() == "Neg" and card.locator("svg path").count() == 2
    rows = [row.split() for row in card.locator(".values tr").all_inner_texts()]
    assert [row[0] for row in rows] == ["input", "expected", "actual"]
    assert rows[0][2:] == rows[2][2:] != rows[1][2:]
    answers = {row.split()[0]: row.split()[2] for row in card.locator(".answers tr").all_inner_texts()}
    assert {BUGGY: "wrong", OLD: "pass"}.items() <= answers.items()
    upstream = card.locator(".upstream pre").text_content()
    assert all(text in upstream for text in (f"{BUGGY} 2.0", "= Neg (", "expected ", "actual ", "python repro.py"))
    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_markup_in_an_error_stays_text_on_the_page(tab):
    detail = tab.locator("article", has_text="error in Abs").first.locator(".detail").inner_text()
    assert SCRIPT in detail and r"&amp; \x1b[2J\x00" in detail
    assert (tab.title(), tab.locator("script").count(), tab.locator("img").count()) == (f"opdiff: {HEADLINE}", 1, 0)


def test_releases_stand_side_by_side(tab):
    rows = [
        (row.locator("a").inner_text(), *row.locator(".tag, .outcome").all_inner_texts())
        for row in tab.locator("#releases tbody tr").all()
    ]
    assert rows == [
        ("wrong values in Neg", "pass", "wrong values", "regressed"),
        ("error in Abs", "error", "error", ""),
        ("crash in Floor", "crash", "pass", "fixed"),
    ]
    tab.click("#releases a:has-text('Floor')")
    assert "fixed in the newest release" in tab.inner_text("article:target h3")


def test_the_matrix_is_filtered(tab):
    def operators():
        return tab.locator(".matrix tbody th:visible").all_inner_texts()

    assert tab.input_value("[name=target]") == BUGGY
    assert operators() == ["Abs", "Ceil", "Floor", "Neg", "Relu"]
    tab.fill("[name=operator]", "floor, neg")
    assert operators()[:2] == ["Floor", "Neg"]
    tab.select_option("[name=state]", label="failures")
    assert operators() == ["Neg"] and tab.inner_text("[name=shown]") == "1 operator"
    tab.select_option("[name=target]", OLD)
    assert operators() == ["Floor"]
    tab.select_option("[name=dtype]", "float32")
    assert tab.locator(".matrix thead th:visible").all_inner_texts() == ["", "float32"]
    tab.reload()
    assert operators() == ["Floor"] and tab.input_value("[name=target]") == OLD
    tab.goto("about:blank")
    tab.go_back()
    assert operators() == ["Floor"] and tab.input_value("[name=dtype]") == "float32"


def test_an_operator_that_was_not_tried_says_so(tab):
    tab.fill("[name=operator]", "Floor, Conv")
    assert tab.locator(".matrix tbody tr:visible").first.inner_text().split() == ["Conv", "not", "tried"]
    states = tab.eval_on_selector_all(".matrix td[class]", "cells => cells.map(cell => cell.textContent[0])")
    assert states and all(mark in tab.inner_text(".legend") for mark in states)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a report that a test has edited."""
    tab = browser.new_page(viewport={"width": 1280, "height": 720})

    def open_page(report):
        (tmp_path / "index.html").write_text(page(report))
        tab.goto((tmp_path / "index.html").as_uri())
        return tab

    yield open_page
    tab.close()


def cells(tab):
    """Returns the state of each cell by target, operator and dtype."""
    script = """all => all.map(cell => {
        const table = cell.closest("table");
        const names = [table.caption, cell.parentNode.cells[0], table.tHead.rows[0].cells[cell.cellIndex]];
        return [...names.map(each => each.textContent), cell.className];
    })"""
    return {tuple(row[:3]): row[3] for row in tab.eval_on_selector_all(".matrix td[class]", script)}


def entry_of(report, op):
    return next(each for each in report.findings if each.ops == [op])


@pytest.mark.parametrize(
    ("changes", "state"), [({}, "new"), ({"pending": True}, "pending"), ({"status": "known"}, "known")]
)
def test_no_cell_is_green_or_untried_where_a_finding_names_it(show, report, changes, state):
    report.findings = [replace(each, **changes) for each in report.findings]
    for results in report.targets.values():
        results.support = {op: {"float32": {"pass": 9}} for op in ("Neg", "Abs", "Floor", "Ceil")}
    states = cells(show(report))
    named = {
        (entry.target, choice.op, choice.value)
        for entry in report.findings
        for choice in read_case(Path(entry.case)).signature.choices
        if choice.name == "dtype"
    }
    assert len(named) > 10 and {states.get(each) for each in named} == {state}
    assert states[BUGGY, "Ceil", "float32"] == states[BUGGY, "Floor", "float32"] == "pass"


def test_a_failure_that_no_finding_names_is_not_called_known(show, report):
    report.targets[BUGGY].support["Ceil"] = {"float32": {"pass": 3, "error": 1}}
    assert cells(show(report))[BUGGY, "Ceil", "float32"] == "new"
    entry_of(report, "Neg").status = "known"
    assert cells(show(report))[BUGGY, "Ceil", "float32"] == "failed"


def test_pending_crashes_come_first_and_once_for_both_releases(show, report):
    neg, floor = entry_of(report, "Neg"), entry_of(report, "Floor")
    crash = replace(floor, case=f"{floor.case}-raw", target=BUGGY, pending=True)
    report.findings = [entry_of(report, "Abs"), replace(neg, pending=True), replace(floor, pending=True), crash]
    tab = show(report)
    assert tab.inner_text("h1").endswith("2 pending failures, of them 1 crash or hang")
    command = tab.locator("#crashes pre")
    assert command.inner_text().endswith(f"-raw --target {BUGGY}") and command.bounding_box()["y"] < 400
    assert tab.locator("#pending tbody b").all_inner_texts() == [TITLES[2], TITLES[0]]
    assert tab.inner_text("#pending .releases") == "in 2.0 and 1.0"


def test_a_bug_of_both_releases_names_the_newest(show, report):
    report.findings = [replace(entry_of(report, "Abs"), target=OLD)]
    tab = show(report)
    assert tab.inner_text("article > .copyable pre").endswith(f"--target {BUGGY}")
    assert tab.text_content(".upstream pre").startswith(f"### `{BUGGY} 2.0: error in Abs`")


def test_bugs_are_filtered_and_linked_with_the_matrix(tab):
    def titles():
        return tab.locator("article:visible h3 a").all_inner_texts()

    assert tab.locator("#bug-filters label").evaluate_all("all => all.map(each => each.firstChild.data.trim())") == [
        *("Target", "Operator", "Class", "Severity")
    ]
    tab.select_option("[name=op]", "Abs")
    tab.reload()
    assert titles() == tab.locator(".index a:visible").all_inner_texts() == [TITLES[1]]
    tab.select_option("[name=severity]", "crash")
    assert not titles() and tab.inner_text("#bug-filters output") == "0 of 3"
    tab.locator("tr[data-op=Neg] td.new:visible").first.click()
    tab.click("#cell a")
    assert tab.wait_for_selector("article:target h3 a").inner_text() == TITLES[0] and titles() == TITLES
    tab.click("article:target .operators a")
    tab.wait_for_url("**operator=Neg#support")
    assert tab.locator(".matrix tbody th:visible").first.inner_text() == "Neg"


def test_each_heading_links_to_itself(tab):
    for card in tab.locator("article").all():
        card.locator("h3 a").click()
        assert tab.url.endswith(f"#{card.get_attribute('id')}")


def test_the_root_cause_of_a_long_error_shows_first(show, report):
    for entry in (each for each in report.findings if each.ops == ["Abs"]):
        entry.detail = (
            "It failed.\nCaused by:\n" + "".join(f"  {at}: on the way\n" for at in range(30)) + "  30: the root"
        )
    card = show(report).locator("article", has_text="error in Abs").first
    assert card.locator("pre").first.inner_text() == "the root" and ": `the root (It failed." in summary(report)


def test_the_page_counts_in_bugs_and_no_two_have_one_title(show, report, tmp_path):
    entry = entry_of(report, "Neg")
    twin = shutil.copytree(entry.case, tmp_path / "twin")
    Store(tmp_path).edit(replace(read_case(twin), site=Site(passes=("Folding",))))
    report.findings.append(replace(entry, case=str(twin)))
    tab = show(report)
    assert tab.inner_text("h1").startswith("opdiff 3 new bugs, of them 2 regressions")
    assert tab.inner_text(".plot .counts span") == "3" and tab.get_attribute(".chart .bad", "d").count("v-1") == 3
    assert "fixed" not in tab.inner_text("nav")
    assert len(set(tab.locator("article h3 a").all_inner_texts())) == 4


def test_verdicts_and_random_draws_are_put_in_words(tab):
    text = tab.locator("article", has_text="wrong values in Neg").locator(".upstream pre").text_content()
    assert f"`{BUGGY} 2.0` | wrong values |" in text and f"`{BUGGY} 1.0` | right |" in text
    draws = example("(float[1, 2] x) => (int32[1, 200] y) { y = Multinomial<sample_size = 200>(x) }", x=[[0, 0]])
    said = compare(draws.values[0]["y"], np.ones((1, 200), np.int32)).detail
    assert re.fullmatch(r"the draws do not .*: 0 of the 200 draws .* at most 0, where chance allows \d+ to \d+", said)


def test_the_matrix_is_read_by_keyboard(tab):
    tab.focus("[name=state]")
    tab.keyboard.press("Tab")
    assert tab.inner_text("#cell").startswith("Abs, ")
    tab.keyboard.press("ArrowDown")
    assert not tab.inner_text("#cell").startswith("Abs, ")
    tab.keyboard.press("ArrowUp")
    tab.keyboard.press("Enter")
    assert tab.inner_text("article:target h3 a") == TITLES[1]
    tab.select_option("[name=target]", OLD)
    assert not tab.inner_text("#cell")


@pytest.mark.parametrize(
    ("typed", "found"), [("BatchNorm", "BatchNormalization"), ("com.microsoft.Attention", "Attention (com.microsoft)")]
)
def test_an_operator_is_found_by_a_part_of_its_name_or_with_its_domain(tab, typed, found):
    tab.fill("[name=operator]", typed)
    assert tab.locator(".matrix tbody th:visible").first.inner_text() == found


def test_the_page_says_where_to_run_its_commands(tab, toy_run):
    assert tab.inner_text("#folder code") == toy_run.folder.name


def test_it_reads_on_a_phone(tab):
    tab.set_viewport_size({"width": 390, "height": 720})
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    boxes = [
        each.bounding_box()
        for each in tab.locator("article .tag:visible, #releases .tag, .matrix tbody th:visible").all()
    ]
    assert boxes and all(box["x"] + box["width"] <= 390 for box in boxes)
    assert tab.locator(".plot .times span").first.bounding_box()["height"] >= 12
    assert tab.locator(".values .wide").first.bounding_box()["width"] > 250
    assert tab.locator(".matrix tbody th:visible").first.bounding_box()["width"] < 130


def test_copying_without_a_clipboard_says_that_the_text_is_selected(tab):
    tab.evaluate("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    tab.click("button.copy")
    assert tab.inner_text("button.copy").startswith("Selected")
    assert tab.evaluate("getSelection().toString()").startswith("opdiff replay cases/")


def test_the_upstream_text_pastes_whole(tab, toy_run):
    text = tab.locator("article", has_text="crash in Floor").locator(".upstream pre").text_content()
    blocks = [token for token in MarkdownIt().parse(text) if token.type == "fence"]
    assert text.startswith(f"### `{BUGGY} 1.0: crash in Floor`") and "onnx__Floor.html#floor-13" in text
    assert onnx.parser.parse_model(blocks[1].content).graph.node[0].op_type == "Floor"
    assert compile(blocks[-1].content, "repro.py", "exec") and "old-python" not in text
    assert str(toy_run.folder.parent) not in text


def test_a_real_panic_shows_its_message_and_its_line(browser, project):
    pytest.importorskip("tract")
    text = "(int64[1] i) => (float[1, 2] y) <int64 depth = {2}, float[2] v = {0, 1}> { y = OneHot(i, depth, v) }"
    onnx.save(model(text), project.folder / "m.onnx")
    np.save(project.folder / "i.npy", np.array([5]))
    done = project.run(
        *OPDIFF, "check", "m.onnx", "--input", "i=i.npy", "--target", "tract", "--reduce-time", "1s", "--out", "out"
    )
    assert done.returncode == 1, done
    tab = browser.new_page(viewport={"width": 390, "height": 720})
    tab.goto((project.folder / "out" / "index.html").as_uri())
    assert "panicked at" in tab.inner_text(".detail") and "Py_" not in tab.inner_text("article")
    assert re.match(r"SIGABRT in .*(\.rs:\d+|tract_core::)", tab.inner_text(".why dd"))
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_a_green_run_is_green_in_the_browser(browser, project):
    assert project.run(*fuzz(RIGHT, "Neg", "--examples", 5)).returncode == 0
    tab = browser.new_page(viewport={"width": 390, "height": 720})
    tab.goto((project.folder / "out" / "index.html").as_uri())
    assert tab.inner_text("h1 .good") == "Nothing new" and tab.evaluate("document.documentElement.scrollWidth") == 390


def test_every_writer_has_the_same_bugs_in_the_same_order(tab, toy_run):
    out, ids = toy_run.folder / "out", [bug["id"] for bug in toy_run.report()["bugs"]]
    assert tab.eval_on_selector_all("article", "all => all.map(each => each.id)") == ids and len(ids) == 3
    for text in (toy_run.printed, (out / "summary.md").read_text(), (out / "junit.xml").read_text()):
        assert re.findall(r"bug-[0-9a-f]{6}", text) == ids


def test_junit_has_a_failure_for_each_new_bug(toy_run):
    root = ElementTree.parse(toy_run.folder / "out" / "junit.xml").getroot()
    suite = root.find(f"testsuite[@name='{BUGGY}']")
    ends = {test.get("name"): [end.tag for end in test] for test in suite}
    assert (ends["Ceil"], ends["Floor"], ends["Relu"], "Neg" in ends) == ([], [], ["skipped"], False)
    assert (suite.get("tests"), suite.get("failures"), root.get("failures")) == ("5", "2", "3")
    [refusal] = [end for end in suite.iter("failure") if end.get("message").startswith("error in Abs")]
    assert all(text in refusal.text for text in (SCRIPT, "]]>", r"\x00", "= Abs (", "opdiff replay cases/"))


def test_markup_stays_text_in_the_summary(report):
    markup = report.unexplained[[entry.ops for entry in report.unexplained].index(["Abs"])].detail
    report.targets[BUGGY].version, report.notes, report.faults = "`a` | <b>\\|", [markup], [markup]
    html = MarkdownIt("commonmark").enable("table").render(summary(report))
    tags = {element.tag for element in ElementTree.fromstring(f"<p>{html}</p>").iter()}
    assert tags == {"p", "h2", "h3", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert "<h2>opdiff: 2 new bugs" in html and "&lt;script&gt;" in html
    assert "<code>`a` | &lt;b&gt;\\|</code>" in html


def test_each_outcome_has_a_section_and_only_known_ones_are_green(report):
    neg, floor, refusal = (next(each for each in report.findings if each.ops == [op]) for op in ("Neg", "Floor", "Abs"))
    everything = report.findings
    report.findings = [replace(floor, status="known"), replace(neg, flaky=True), replace(refusal, pending=True)]
    report.fixed = [replace(refusal, status="fixed", verdict="pass")]
    assert "Bugs: 1 new, 1 known. Pending failures: 1. Saved cases that pass now: 1" in summary(report)
    assert all(f'<section id="{name}">' in page(report) for name in ("new", "known", "pending", "fixed"))
    assert ElementTree.fromstring(junit(report)).get("failures") == "2"
    report.findings = [
        replace(each, status="new" if each is refusal else "known", pending=each is refusal) for each in everything
    ]
    assert '<span class="bad">0 new bugs, 0 regressions, 1 pending failure' in page(report)
    assert '<td class="pending"' in page(report) and '<td class="new"' not in page(report)
    report.findings = [replace(each, status="known") for each in everything]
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
