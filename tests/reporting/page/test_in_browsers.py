"""The page alone, as a co-author who was sent it uses it, in Chromium and in Firefox."""

import io
import re
import shlex
import warnings
from collections import Counter
from xml.etree import ElementTree

import pandas as pd
import pytest
from pypdf import PdfReader
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.reporting.page.blocks import packed
from sweep.reporting.page.html import page
from tests.reporting.browsers import Chromium, Firefox
from tests.reporting.conftest import FORMULA, MARKUP, tables_of
from tests.support import frames, until, write_project

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sweep.SweepWarning")]
OURS, ODD_NAME, PHONE = "1-NN (ours)", '=it\'s, "odd" <b>', (360, 700)
TITLES = {"knn-spam-k1": OURS, "rbfn-random": MARKUP, "size90": FORMULA}
SVG = "{http://www.w3.org/2000/svg}"
SWITCH_EVERYTHING = """async () => {
  const switches = [...document.querySelectorAll("#controls select")], seen = [];
  const all = (selector) => [...document.querySelectorAll(selector)].map((own) => own.textContent);
  const visit = async (i) => {
    if (i === switches.length) return seen.push({
      chosen: switches.map((own) => own.selectedOptions[0].text),
      titles: all("#datasets h3"), panels: all("#size [data-name=by-ratio] h4"), findings: all("#findings li"),
      broken: /NaN|undefined|null|Infinity/.test(document.querySelector("main").innerHTML),
    });
    for (const option of switches[i].options) {
      if (option.disabled || (i === 0 && option.index > 1)) continue;
      option.selected = true;
      await unpackView();
      show();
      await visit(i + 1);
    }
  };
  await visit(0);
  return seen;
}"""
WARNS = """
import warnings
from sklearn.dummy import DummyClassifier

class Grumbler(DummyClassifier):
    def fit(self, X, y):
        warnings.warn("it did not converge")
        return super().fit(X, y)
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory, client):
    """With titles, a selector of its own size, and learners that fail, warn, or are for classes alone."""
    folder, datasets = tmp_path_factory.mktemp("a study's folder"), []
    write_project(folder)
    (folder / "grumbling.py").write_text(WARNS)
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
        noise = [{{ model = "none" }}, {{ model = ["uniform", "hubness", "boundary", "attribute"], rate = 0.3 }}]
        algorithms = [
          {{ learner = "knn", k = 1, selector = ["spam", "pam", "random", "cnn"] }},
          {{ learner = "rbfn", selector = ["pam", "random"] }},
          {{ learner = "hwknn", selector = "pam", k = 3 }},
          {{ learner = "grumbling:Grumbler", name = "grumbler" }},
          {{ learner = "own:First", selector = "random", how = "raise", name = "broken" }},
        ]
        [titles]
        {titles}
    """)
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        sweep.run(folder / "study.toml", folder / "study.zarr", client)
    return folder / "study.zarr"


@pytest.fixture(scope="module")
def sent(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sent")
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        (folder / "index.html").write_text(page(tables_of(store, "accuracy,mse"), [], "report", sweep.__version__))
    return folder


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def browser(request):
    with request.param.started() as started:
        yield started


def printed(command, format):
    return CliRunner().invoke(app, [*shlex.split(command)[1:], "--format", format]).stdout_bytes.decode()


def visible(browser, selector="body"):
    return browser.run("(css) => document.querySelector(css).innerText", selector)


def column(browser, figure, j):
    return browser.texts(f"{figure} tbody td:nth-child({j})")


def test_it_is_short_and_its_first_screen_has_every_algorithm(browser, sent, store):
    for size in (PHONE, (1280, 800)):
        browser.open(sent, size=size)
        assert browser.box("#best svg")["bottom"] < size[1]
    assert len(browser.texts("section")) == 8 and browser.texts("h2")[-1] == "Names and provenance"
    assert len(re.findall(r"\S*[a-z]{2}\S*", visible(browser), re.I)) < 2200
    names = "".join(browser.texts("#best figure:first-child text[text-anchor=end]")).replace(" ", "")
    assert all(TITLES.get(label, label).replace(" ", "") in names for label in sweep.open(store)["algorithm"].values)
    assert not re.search(" --[a-z]", visible(browser))


def test_every_view_has_its_tables_and_five_findings_at_most_and_names_stay_text(browser, sent):
    browser.open(sent)
    states = browser.run(SWITCH_EVERYTHING)
    assert len(states) == (3 + 2) * 2 * 5 and not any(state["broken"] for state in states)
    for state in states:
        dataset, metric, ratio, noise = state["chosen"]
        has_numbers = noise in ("none", "hubness-0.3", "attribute-0.3")
        tasks = {"accuracy": ["kind45", "kind90"], "MSE": ["size45", FORMULA] * has_numbers}
        shown = [[own for own in tasks[name] if dataset in ("all", own)] for name in metric.split(" and ")]
        assert state["panels"] == [own for names in shown for own in names]
        setting = f"K/N = {ratio}, " + ("clean labels" if noise == "none" else f"noise {noise}")
        assert [title.rpartition(": ")[2] for title in state["titles"]] == [setting for names in shown if names]
        assert len(state["findings"]) <= 5 and bool(state["findings"]) == any(shown)
        assert noise == "none" or not any(shown) or state["findings"][-1].startswith(f"Noise. {noise} against none")
    assert not browser.texts("img")


def test_each_estimate_of_the_findings_stands_below_as_it_is(browser, sent):
    browser.open(sent, "#noise=hubness-0.3")
    estimates = re.findall(r"(?:× |[+−])\d[\d.]*\d", browser.text("#findings"))
    assert len(estimates) >= 8 and set(estimates) <= {*browser.texts("td"), *browser.texts("svg text")}


def test_a_failure_and_a_warning_are_said_once_and_an_empty_view_says_why(browser, sent, store):
    browser.open(sent)
    (cause,) = (row for row in sweep.failures(store).to_dict("records") if "broken" in row["algorithms"])
    assert f"broken-random-how_raise failed in {cause['cells']} cells, on kind45" in visible(browser, "#incomplete")
    assert cause["command"] in browser.texts(".cause .command")
    assert visible(browser).count(cause["error"]) == visible(browser).count("it did not converge") == 1
    assert not re.search("fail|missing|no score|Left out", browser.text("figure .note"))
    browser.choose(metric="mse", noise="uniform-0.3")
    assert re.search(r"This view has no MSE.*is for classification.*Set Noise", browser.text("#best figure"))


def test_names_are_explained_and_another_reference_has_a_command(browser, sent, store):
    browser.open(sent)
    meanings = dict(zip(browser.texts("#names dt"), browser.texts("#names dd"), strict=True))
    assert meanings[f"{OURS} knn-spam-k1"].startswith("learner = knn, selector = spam, k = 1")
    assert "least label impurity" in meanings["spam"] and {"hubness", "MSE"} < set(meanings)
    browser.click("#other-reference summary")
    browser.press("Tab")
    browser.press("ArrowDown")
    command = shlex.join(["sweep", "report", str(store), "--out", "report/against-knn-pam-k1"])
    assert browser.text("#other-reference code").startswith(command)


def tabular(latex):
    return latex.partition(r"\toprule")[2].rpartition(r"\bottomrule")[0]


def test_a_download_is_the_table_on_the_screen(browser, sent):
    browser.open(sent, "#metric=mse&noise=hubness-0.3")
    for name in ("reference", "compare"):
        figure = f"[data-name={name}]"
        (command,), stem = browser.texts(f"{figure} .command"), f"mse-{name}-ratio-0.3-noise-hubness-0.3"
        file, text = browser.download(f"{figure} .tools button:nth-child(2)")
        assert file == f"{stem}.csv"
        if name == "compare":
            assert text == printed(command, "csv")
        else:  # the command's columns, from the side that the screen has
            saved, theirs = (pd.read_csv(io.StringIO(one)) for one in (text, printed(command, "csv")))
            assert list(saved) == list(theirs) and saved["reference"].tolist() == theirs["algorithm"].tolist()
            assert saved["effect"].tolist() == pytest.approx((1 / theirs["effect"]).tolist(), nan_ok=True)
            wins = column(browser, figure, browser.texts(f"{figure} th").index("wins") + 1)
            assert (
                saved["wins"].tolist() == list(map(int, wins)) == theirs["losses"].tolist() != theirs["wins"].tolist()
            )
        assert tabular(browser.download(f"{figure} .tools button")[1]) == tabular(printed(command, "latex")) != ""
    browser.choose(dataset="size90")
    assert column(browser, figure, 1) == [FORMULA] and not browser.texts(f"{figure} tfoot td")
    name, latex = browser.download(f"{figure} .tools button")
    assert name == f"{stem}-size90.tex" and "size45" not in tabular(latex) and r"part for =1+\$" in latex

    # With more algorithms, they take the rows.
    browser.choose(dataset="kind90", metric="accuracy")
    browser.click(f"{figure} th:nth-child(2) button")
    assert browser.texts(f"{figure} th") == ["algorithm", "kind90"]
    means = [text.split()[0] for text in column(browser, figure, 2) if "±" in text]
    assert len(means) == 8 and means == sorted(means, reverse=True)
    assert re.findall(r"(\d\.\d+) \$\\pm", browser.download(f"{figure} .tools button")[1]) == means
    saved = pd.read_csv(io.StringIO(browser.download(f"{figure} .tools button:nth-child(2)")[1]))
    assert set(saved["dataset"]) == {"kind90"}
    assert saved["mean"].dropna().tolist() == pytest.approx(list(map(float, means)), abs=1e-4)


def test_sorting_outlasts_a_reload_and_the_third_click_undoes_it(browser, sent):
    browser.open(sent, "#metric=accuracy")
    figure = "[data-name=reference]"
    place = browser.texts(f"{figure} th").index("effect [95% interval]") + 1
    original = column(browser, figure, place)
    for falling in (True, False):
        browser.click(f"{figure} th:nth-child({place}) button")
        *effects, none = column(browser, figure, place)
        numbers = [float(text.replace("−", "-")) for text in effects]
        assert none == "-" and numbers == sorted(numbers, reverse=falling) and min(numbers) < 0
    browser.reload()
    assert column(browser, figure, place) == [*effects, none]
    browser.click(f"{figure} th:nth-child({place}) button")
    assert column(browser, figure, place) == original


def test_show_all_keeps_the_dataset_switch_and_a_saved_figure_is_the_one_shown(browser, sent):
    browser.open(sent, "#metric=accuracy")
    figure = "[data-name=by-noise]"

    def datasets():
        return {heading.partition(",")[0] for heading in browser.texts(f"{figure} h4")}

    assert datasets() == {"kind45"} and "1 of 2 datasets" in browser.text(figure)
    browser.click(f"{figure} .more")
    assert datasets() == {"kind45", "kind90"}
    browser.choose(dataset="kind90")
    assert datasets() == {"kind90"} and "not narrowed by Dataset" in browser.text("[data-name=noise-effects]")

    name, text = browser.download(f"{figure} .tools button")
    picture = ElementTree.fromstring(text)
    assert name == "accuracy-by-noise-ratio-0.3-kind90.svg" and "kind45" not in text
    assert {MARKUP, OURS} < {node.text for node in picture.iter(f"{SVG}text")}
    assert picture.find(f"{SVG}desc").text.startswith("Means over the finished splits, 4 at most")
    places = "(css) => [...document.querySelectorAll(css)].map((mark) => mark.getAttribute('transform'))"
    on_screen = browser.run(places, f"{figure} .panel .mark")
    assert [node.get("transform") for node in picture.iter() if node.get("aria-label")] == on_screen != []
    _, text = browser.download("#best .tools button")
    assert [node.text for node in ElementTree.fromstring(text).iter(f"{SVG}text")] == browser.texts("#best text")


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
    browser.open(sent, "#ratio=0.5&section=gaps")
    assert browser.view == opening and "asks for ratio 0.5, which this report does not have" in browser.text("#stale")


def test_a_link_lands_on_its_section_and_takes_the_focus_there(browser, sent):
    browser.open(sent, "#time")
    assert abs(gap_above(browser, "time")) < 2
    for section in ("about", "noise", "noise"):
        browser.run("(css) => document.querySelector(css).focus({preventScroll: true})", f"nav [data-target={section}]")
        browser.press("Enter")
        browser.settle()
        assert abs(gap_above(browser, section)) < 2
        browser.press("Tab")
        assert browser.run("() => document.activeElement.closest('section')?.id") == section


def test_a_switch_does_not_move_the_page(browser, sent):
    browser.open(sent, "#datasets")
    second = "#datasets figure:nth-child(2)"
    browser.run("(css) => scrollBy(0, document.querySelector(css).getBoundingClientRect().top - 20)", second)
    before, scrolled = browser.box(second)["top"], browser.run("() => scrollY")
    browser.run("() => document.querySelector('[name=ratio]').focus()")
    assert browser.run("() => scrollY") == scrolled
    browser.press("ArrowDown")
    browser.settle()
    assert "K/N = 1" in browser.text(f"{second} figcaption") and browser.run("() => scrollY") != scrolled
    assert browser.box(second)["top"] == pytest.approx(before, abs=1.5)


def test_print_has_every_cell_a_legend_with_each_figure_and_no_json(browser, sent):
    browser.open(sent, "#metric=accuracy")
    browser.click("[data-name=by-noise] .more")
    cells = browser.run(
        "() => [...document.querySelectorAll('td')].flatMap((td) => [...td.childNodes].map((part) => part.textContent))"
    )
    sheets = ["".join(sheet.extract_text().split()) for sheet in PdfReader(io.BytesIO(browser.pdf())).pages]
    # What lies beyond the edge of a sheet is either absent from its text, or makes Chromium shrink all the rest.
    paper = "".join(sheets).replace("ﬁ", "fi").replace("ﬀ", "ff")
    wanted = Counter("".join(text.split()) for text in cells)
    assert not {text: count for text, count in wanted.items() if paper.count(text) < count}
    with_panels = [sheet for sheet in sheets if re.search(r"kind\d+,\w+noise", sheet)]
    assert with_panels and all("knn-pam-k1knn-random-k1" in sheet for sheet in with_panels)
    assert "kind=kfold" in paper and '{"' not in paper


def test_on_a_phone_no_switch_is_clipped_and_what_scrolls_says_so(browser, sent):
    browser.open(sent, "#metric=mse&section=datasets", PHONE)
    width = browser.run("() => document.documentElement.clientWidth")
    assert width <= 360 and browser.run("() => document.documentElement.scrollWidth") == width
    unconstrained = """(css) => {
      const copy = document.body.appendChild(document.querySelector(css).cloneNode(true));
      copy.style = `position: absolute; max-width: none; font: ${getComputedStyle(document.querySelector(css)).font}`;
      const { width } = copy.getBoundingClientRect();
      return copy.remove(), width;
    }"""
    for switch in (f"select[name={name}]" for name in ("dataset", "metric", "ratio", "noise")):
        box = browser.box(switch)
        assert 0 <= box["top"] < box["bottom"] < 130 and 0 <= box["left"] < box["right"] <= width
        assert box["width"] >= browser.run(unconstrained, switch) - 1
    panes = browser.run("""() => [...document.querySelectorAll("main *, nav")]
      .filter((node) => getComputedStyle(node).overflowX === "auto" && node.checkVisibility())
      .map((node) => [node.scrollWidth > node.clientWidth + 1, node.previousSibling.offsetHeight > 0])""")
    assert {tuple(pane) for pane in panes} == {(True, True), (False, False)}
    browser.run("() => document.querySelector('[data-name=compare] .scroll').scrollLeft = 9999")
    first, last = (browser.box(f"[data-name=compare] td:{which}-child") for which in ("first", "last"))
    assert 0 <= first["left"] < first["right"] <= last["left"] + 1 and last["right"] <= width


def test_a_markers_numbers_show_on_focus_and_on_a_tap(browser, sent, store):
    browser.open(sent, "#dataset=kind90&metric=accuracy&section=size")
    scores = sweep.open(store)["accuracy"].sel(dataset="kind90", noise="none", algorithm="knn-spam-k1")
    browser.run("() => document.querySelector('[data-name=by-ratio] .legend button:last-child').focus()")
    for key, ratio in (("Tab", 0.3), ("ArrowDown", 1)):
        browser.press(key)
        assert browser.text("#tip:not([hidden])").startswith(
            f"{OURS}, share of the training rows kept {ratio}: {scores.sel(ratio=ratio).mean():.4g} ("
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
