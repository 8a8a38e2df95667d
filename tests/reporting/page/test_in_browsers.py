"""The page alone, as a co-author who was sent it uses it, in Chromium and in Firefox."""

import io
import re
import shlex
import shutil
import warnings
from collections import Counter
from functools import cache
from xml.etree import ElementTree

import pytest
from pypdf import PdfReader
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.reporting.page import files, report_tables
from sweep.reporting.page.blocks import packed
from tests.reporting.browsers import Chromium, Firefox
from tests.reporting.conftest import FORMULA, MARKUP
from tests.support import frames, until, write_project

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sweep.SweepWarning")]
OURS, ODD_NAME, PHONE = "1-NN (ours)", '=it\'s, "odd" <b>', (375, 700)
TITLES = {"knn-spam-k1-weights_auto": OURS, "rbfn-random": MARKUP, "size90": FORMULA, "hubness-0.3": "on hubs"}
SVG = "{http://www.w3.org/2000/svg}"
# Every table of the view, as its buttons would save it.
TABLE_FILES = """() => Promise.all([...document.querySelectorAll("figure.table")].map(async ({ block }) =>
  ({ command: block.command, latex: await tableFile(block, "tex"), csv: await tableFile(block, "csv") })))"""


@pytest.fixture(scope="module")
def store(tmp_path_factory, client):
    """With titles, a learner that fails, one for classes alone, and one with too few rows in the small datasets."""
    folder, datasets = tmp_path_factory.mktemp("a study's folder"), []
    write_project(folder)
    for n in (45, 90):
        for frame, target in zip(frames(n), ("kind", "size"), strict=True):
            frame.to_csv(folder / f"{target}{n}.csv", index=False)
            datasets.append(f'{{ path = "{target}{n}.csv", target = "{target}" }}')
    titles = "\n".join(f"'{label}' = '{title}'" for label, title in TITLES.items())
    (folder / "study.toml").write_text(f"""
        timed = true
        ratios = [0.3, 1.0]
        datasets = [{", ".join(datasets)}]
        splits = {{ kind = "kfold", folds = 4 }}
        noise = [{{ model = "none" }}, {{ model = ["uniform", "hubness"], rate = 0.3 }}]
        algorithms = [
          {{ learner = "knn", k = 1, weights = "auto", selector = ["spam", "pam", "random"] }},
          {{ learner = "rbfn", selector = ["pam", "random"] }},
          {{ learner = "knn", selector = "random", k = 15 }},
          {{ learner = "hwknn", selector = "pam", k = 3 }},
          {{ learner = "own:First", selector = "random", how = "raise", name = "broken" }},
        ]
        [titles]
        {titles}
    """)
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        sweep.run(folder / "study.toml", folder / "study.zarr", client)
    return folder / "study.zarr"


def page_alone(folder, store, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        shutil.copy(sweep.report(store, folder / "report", *arguments, **options), folder)
    return folder


@pytest.fixture(scope="module")
def sent(store, tmp_path_factory):
    return page_alone(tmp_path_factory.mktemp("sent"), store, "accuracy,mse")


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def browser(request):
    with request.param.started() as started:
        yield started


@cache
def printed(command, format):
    program, *words = shlex.split(command)
    done = CliRunner().invoke(app, [*words, "--format", format], catch_exceptions=False)
    assert program == "sweep" and done.exit_code == 0, done.output
    return done.stdout_bytes.decode()


def titled(label):
    return TITLES.get(label, label)


def test_the_first_screen_says_who_is_best_and_shows_it(browser, sent, store):
    for size in ((1280, 800), PHONE):
        browser.open(sent, size=size)
        assert browser.box("#answer svg")["bottom"] < size[1] < browser.box("#findings")["top"]
    browser.choose(metric="accuracy", noise="uniform-0.3")
    ranks = sweep.rank(store, "accuracy", {"ratio": 0.3, "noise": "uniform-0.3"})
    (headline,), order = browser.texts("#answer h2"), list(map(titled, ranks["algorithm"]))
    unranked = "knn-random-k15 and broken-random-how_raise are not ranked, for lack of some results."
    assert headline.startswith(order[0]) and headline.endswith(f"but not significantly. {unranked}")
    assert browser.texts("#answer svg text[text-anchor=end]") == order
    assert f"against {OURS}, the reference" in browser.text("#answer")
    assert not browser.run("() => document.querySelectorAll('img, b:not(#references b)').length")


def test_each_name_is_explained_and_another_reference_has_a_command(browser, sent, store):
    browser.open(sent)
    meanings = dict(zip(browser.texts("#names dt"), browser.texts("#names dd"), strict=True))
    assert meanings[f"{OURS} knn-spam-k1-weights_auto"] == (
        "1-NN among the prototypes, with weights = auto. Prototypes: medoids of least label impurity (supervised PAM)."
    )
    assert {"skipped", "not requested", "broken-random-how_raise", "on hubs hubness-0.3", "MSE mse"} < set(meanings)
    assert browser.text("#references") == f": here {OURS}"
    browser.run("() => document.querySelector('#other-reference select').focus()")
    browser.press("ArrowDown")
    words = shlex.split(browser.texts("#other-reference code")[0])
    assert words[:3] == ["sweep", "report", str(store)] and words[-2:] == ["--reference", "knn-pam-k1-weights_auto"]


def test_a_downloaded_table_is_what_its_command_prints(browser, sent):
    browser.open(sent)
    browser.choose(metric="accuracy", ratio="1", noise="hubness-0.3")
    for name in ("results", "loss"):
        figure = f"figure.table[data-name={name}]"
        (command,) = browser.texts(f"{figure} .command")
        assert "--metric accuracy --where ratio=1.0 --where noise=hubness-0.3" in command
        for place, (suffix, format) in enumerate({"tex": "latex", "csv": "csv"}.items(), 1):
            saved = browser.download(f"{figure} .tools button:nth-child({place})")
            assert saved == (f"accuracy-{name}-ratio-1-noise-hubness-0.3.{suffix}", printed(command, format))
    browser.choose(ratio="0.3")
    tables = browser.run(TABLE_FILES)
    assert {"table", "compare", "rank", "robustness", "tradeoff"} == assert_printed(tables)
    assert not any("<img" in table["latex"].split("\\toprule")[1] for table in tables)


def assert_printed(tables):
    """Returns their commands' names."""
    tables = [table for table in tables if table.get("command")]
    for table in tables:
        for format in ("latex", "csv"):
            assert table[format] == printed(table["command"], format), table["command"]
    return {table["command"].split()[1] for table in tables}


def test_a_large_report_leaves_tables_to_their_commands_and_is_shared_among_processes(
    browser, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(report_tables, "_MOST_COMPLETE_VIEWS", 1)
    monkeypatch.setattr(files, "_VIEWS_FOR_A_PROCESS", 1)
    browser.open(page_alone(tmp_path, store, where="task=regression", spec=store.with_suffix(".toml")), "#metric=mae")
    commands = browser.texts("figure.text .command")
    browser.choose(noise="hubness-0.3")
    assert {"table", "compare", "rank", "robustness"} < assert_printed(browser.run(TABLE_FILES))
    commands += browser.texts("figure.text .command")
    assert len(set(commands)) == 4 and all(",mae," in printed(command, "csv") for command in commands)


@pytest.mark.parametrize(
    ("study", "options"),
    [
        ("store", {"metric": "accuracy,mse"}),
        ("store", {"metric": "kappa", "test": "bayes", "reference": "knn-random-k15", "where": "selector!=spam"}),
        ("store", {"metric": "r2", "test": "wilcoxon", "reference": "rbfn-pam", "reference_at": "ratio=1"}),
        ("sized", {"metric": "accuracy", "where": "noise=none,boundary-0.25,uniform-0.25"}),
        ("in_spaces", {"metric": "accuracy,mse"}),
    ],
)
def test_so_is_every_table_of_every_view(browser, study, options, request, tmp_path):
    browser.open(page_alone(tmp_path, request.getfixturevalue(study), **options))
    ratios, noises = (
        browser.run("(name) => [...document.querySelector(`[name=${name}]`).options].map((one) => one.value)", name)
        for name in ("ratio", "noise")
    )
    commands = set()
    for ratio in ratios:
        for noise in noises:
            browser.open(tmp_path, f"#ratio={ratio}&noise={noise}")
            commands |= assert_printed(browser.run(TABLE_FILES))
    assert {"table", "compare", "rank"} <= commands


def test_a_downloaded_figure_is_the_one_on_the_screen(browser, sent):
    browser.open(sent, "#dataset=size90&metric=mse&ratio=1&noise=hubness-0.3")
    name, text = browser.download("#ratio figure.charts .tools button")
    picture = ElementTree.fromstring(text)
    assert name == "mse-by-ratio-noise-hubness-0.3-size90.svg" and picture.tag == f"{SVG}svg"
    assert {FORMULA, MARKUP, OURS, "MSE against K/N: on hubs"} < {node.text for node in picture.iter(f"{SVG}text")}
    assert {node.tag.removeprefix(SVG) for node in picture.iter()} == {
        "svg",
        "title",
        "rect",
        "g",
        "text",
        "line",
        "path",
    }
    on_screen = browser.run(
        "() => [...document.querySelectorAll('#ratio .panel .mark')].map((mark) => mark.getAttribute('transform'))"
    )
    assert [node.get("transform") for node in picture.iter() if node.get("aria-label")] == on_screen != []
    _, text = browser.download("#answer .tools button")
    assert [node.text for node in ElementTree.fromstring(text).iter(f"{SVG}text")] == browser.texts("#answer text")


def gap_above(browser, section):
    return browser.box(f"#{section}")["top"] - browser.box("#controls")["bottom"]


def test_the_address_holds_the_view(browser, sent):
    browser.open(sent)
    opening = browser.view
    browser.click("nav a[data-target=noise]")
    browser.choose(dataset="kind90", metric="accuracy", ratio="1")
    browser.click("#noise .legend button")
    chosen, address, title = browser.view, browser.address, browser.text("#noise figcaption")
    assert chosen == ["kind90", "accuracy", "1", "none"] and "K/N = 1" in title

    browser.reload()
    assert browser.view == chosen and abs(gap_above(browser, "noise")) < 2
    browser.back()
    assert browser.view == ["kind90", "accuracy", "0.3", "none"] and "K/N = 0.3" in browser.text("#noise figcaption")
    for _ in range(3):
        browser.back()
    assert browser.view == opening and browser.run("() => scrollY") == 0

    browser.open(sent, address)
    assert (browser.view, browser.text("#noise figcaption")) == (chosen, title)
    assert browser.texts("#noise [aria-pressed=true]") == [OURS] and abs(gap_above(browser, "noise")) < 2
    browser.open(sent, "#ratio=0.5&section=ranks")
    assert browser.view == opening and "asks for ratio 0.5, which this report does not have" in browser.text("#stale")


def test_links_land_on_their_sections(browser, sent):
    browser.open(sent, "#time")
    assert abs(gap_above(browser, "time")) < 2
    browser.choose(noise="uniform-0.3")
    for section in ("provenance", "robustness", "names", "names"):
        browser.run("() => scrollBy(0, 60)")
        browser.click(f"nav a[data-target={section}]")
        assert abs(gap_above(browser, section)) < 2 and browser.view[-1] == "uniform-0.3"


def test_a_switch_does_not_move_the_page(browser, sent):
    browser.open(sent, "#scores")
    second = "#scores figure:nth-child(2)"
    browser.run("(css) => scrollBy(0, document.querySelector(css).getBoundingClientRect().top - 50)", second)
    before, scrolled = browser.box(second)["top"], browser.run("() => scrollY")
    browser.run("() => document.querySelector('[name=ratio]').focus()")
    assert browser.run("() => scrollY") == scrolled
    browser.press("ArrowDown")
    browser.settle()
    assert "K/N = 1" in browser.text(f"{second} figcaption") and browser.run("() => scrollY") != scrolled
    assert browser.box(second)["top"] == pytest.approx(before, abs=1.5)


def test_print_holds_every_cell(browser, sent):
    browser.open(sent)
    before = browser.texts("td")
    sheets = PdfReader(io.BytesIO(browser.pdf())).pages
    assert browser.texts("td") == before
    while browser.texts(".more"):
        browser.click(".more")
    cells = browser.run(
        "() => [...document.querySelectorAll('td')].flatMap((td) => [...td.childNodes].map((part) => part.textContent))"
    )
    assert len(browser.texts("td")) > len(before) and len(sheets) > 5
    # What lies beyond the edge of a sheet is either absent from its text, or makes Chromium shrink all the rest.
    paper = "".join("".join(sheet.extract_text() for sheet in sheets).split()).replace("ﬁ", "fi").replace("ﬀ", "ff")
    wanted = Counter("".join(text.split()) for text in cells)
    assert not {text: count for text, count in wanted.items() if paper.count(text) < count}
    assert "asrequested" in paper and "notrequested" in paper


def column(browser, figure, j):
    return browser.texts(f"{figure} tbody td:nth-child({j})")


def test_a_table_sorts_and_marks_the_best(browser, sent, store):
    browser.open(sent, "#metric=accuracy")
    figure = "figure[data-name=results]"
    original, heading = column(browser, figure, 1), f"{figure} th:nth-child(2) button"
    table = sweep.table(store, "accuracy", {"ratio": 0.3, "noise": "none"})
    means = table[table["dataset"] == "kind45"].set_index("algorithm")["mean"].dropna()
    assert len(browser.texts(f"{figure} td.best")) == table["best"].sum()
    for falling in (True, False):
        browser.click(heading)
        order = [titled(name) for name in means.sort_values(ascending=not falling, kind="stable").index]
        assert column(browser, figure, 1)[: len(order)] == order
        assert column(browser, figure, 2)[len(order) :] == ["-", "-"]
    browser.reload()
    assert column(browser, figure, 1)[: len(order)] == order
    browser.click(heading)
    assert column(browser, figure, 1) == original

    ranks = sweep.rank(store, "accuracy", {"ratio": 0.3, "noise": "none"})
    first = ranks["algorithm"][ranks["mean_rank"] == ranks["mean_rank"].min()]
    assert browser.texts("#ranks td.best:first-child") == list(map(titled, first))


def test_robustness_follows_the_noise_switch(browser, sent, store):
    browser.open(sent, "#metric=accuracy")
    assert set(column(browser, "[data-name=loss]", 3)) == {"uniform", "on hubs"}
    browser.choose(noise="uniform-0.3")
    where = {"ratio": 0.3, "noise": "uniform-0.3"}
    losses = sweep.robustness(store, "accuracy", where)
    shown = [text.split()[0] for text in column(browser, "[data-name=loss]", 4)]
    assert [float(text) for text in shown if text != "-"] == pytest.approx(losses["loss"].dropna().tolist(), abs=1e-4)
    least = losses["loss"] - losses.groupby("dataset")["loss"].transform("min") < 1e-12
    bold = browser.texts("[data-name=loss] tr:has(.best) td:nth-child(2)")
    assert bold == list(map(titled, losses["algorithm"][least]))
    ranks = sweep.robustness(store, "accuracy", where, across_datasets=True)
    assert column(browser, "[data-name=loss-ranks]", 1) == list(map(titled, ranks["algorithm"]))
    assert "which has no such control" in browser.text("#robustness")


def test_what_is_absent_says_why(browser, sent):
    browser.open(sent)
    assert set(browser.texts("#absent li")) == {
        "No accuracy for knn-random-k15 on kind45: skipped, as too few prototypes are left for its k.",
        "No accuracy for broken-random-how_raise: failed.",
        "No MSE for knn-random-k15 on size45: skipped, as too few prototypes are left for its k.",
        "No MSE for hwknn-pam-k3: skipped, as the method is for classification.",
        "No MSE for broken-random-how_raise: failed.",
    }
    browser.choose(metric="mse", noise="uniform-0.3")
    for section in ("answer", "results", "scores", "time"):
        reason = f"No MSE on size45, {FORMULA}: skipped, as this kind of noise is for classification."
        assert reason in browser.text(f"#{section} [data-section]")


def test_the_banner_leads_to_the_failures_with_their_ratios_and_noise(browser, sent, store):
    browser.open(sent)
    # 4 folds, of 3 noise settings for classes and 2 for numbers
    assert "20 skipped in every split (knn-random-k15 on kind45, size45)" in browser.text("#incomplete")
    browser.click("#incomplete a")
    assert abs(gap_above(browser, "failures")) < 2
    row = dict(zip(*(browser.texts(f"[data-name=failures] {tag}") for tag in ("th", "td")), strict=True))
    assert (row["ratios"], row["noises"]) == ("0.3, 1", "none, uniform-0.3, on hubs")
    assert browser.texts(".cause .command") == sweep.failures(store)["command"].tolist()


def test_on_a_phone_the_switches_and_the_names_of_rows_stay_in_sight(browser, sent):
    browser.open(sent, "#metric=accuracy&section=robustness", PHONE)
    width = browser.run("() => document.documentElement.clientWidth")
    assert width <= 500 and browser.run("() => document.documentElement.scrollWidth") == width
    for name in ("dataset", "metric", "ratio", "noise"):
        box = browser.box(f"select[name={name}]")
        assert 0 <= box["top"] < box["bottom"] < 100 and 0 <= box["left"] < box["right"] <= width
    for figure, n_labels in (("[data-name=results]", 1), ("[data-name=loss]", 3)):
        assert browser.run(
            "(css) => (document.querySelector(css).scrollLeft = 999, document.querySelector(css).scrollLeft)",
            f"{figure} .scroll",
        )
        *labels, last = (
            browser.box(f"{figure} td:{which}") for which in ("first-child", f"nth-child({n_labels})", "last-child")
        )
        assert 0 <= labels[0]["left"] < labels[1]["right"] <= last["left"] + 1 and last["right"] <= width


def test_a_markers_numbers_show_on_focus_and_on_a_tap(browser, sent, store):
    browser.open(sent, "#dataset=kind90&metric=accuracy&section=ratio")
    scores = sweep.open(store)["accuracy"].sel(dataset="kind90", noise="none", algorithm="knn-spam-k1-weights_auto")
    browser.run("() => document.querySelector('#ratio .legend button:last-child').focus()")
    for key, ratio in (("Tab", 0.3), ("ArrowDown", 1)):
        browser.press(key)
        assert browser.text("#tip:not([hidden])").startswith(
            f"{OURS}, K/N {ratio}: {scores.sel(ratio=ratio).mean():.4g} ("
        )
    browser.press("Escape")
    assert not browser.texts("#tip:not([hidden])")

    browser.open(sent, "#dataset=kind90&metric=accuracy&section=time&only=rbfn-pam", PHONE)
    marker = "#time [data-algorithm=rbfn-pam] .mark"
    browser.centre(marker)
    box = browser.box(marker)
    browser.tap(box["x"] - 8, box["y"] + 12)
    assert re.fullmatch(r"rbfn-pam, milliseconds .*, n = 4", until(lambda: browser.text("#tip:not([hidden])"), 10))
    tip = browser.box("#tip")
    assert tip["left"] >= 0 and tip["right"] <= browser.run("() => innerWidth")


def test_the_script_unpacks_any_text(browser, sent):
    texts = [ODD_NAME, "a\r\nb", "1.5\x01", None, "数据 0.123456789012", MARKUP, "</script>", 5e-324]
    browser.open(sent)
    assert browser.run("(text) => unpacked(text)", packed(texts)) == texts
