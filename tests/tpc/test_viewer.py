"""The report's viewer in a real browser, worked by mouse and keyboard as a user would."""

import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.path import Path as Polygon
from scipy.spatial import ConvexHull

from recolab import load
from recolab.runs.reporting.report import write_results
from recolab.tpc import Events, TpcSource, read, show, summarise
from recolab.tpc.evaluation.displays import Window
from tpc.samples import only

BRANCHES = (
    "[{label:proton,share:50,particles:[[proton,[0.7,1.6]]]},"
    "{label:alpha,share:35,particles:[[alpha,[2.0,5.0]]]},"
    "{label:pair,share:15,particles:[[proton,1.2],[alpha,1.0]]}]"
)
VIEWER = "document.querySelector('.viewer').viewer"


@pytest.fixture(scope="module")
def run(recolab):
    settings = "simulation.events=1500", f"simulation.source.branches={BRANCHES}"
    return recolab("simulate", "data.simulation_labels=process", *(f"data.{s}" for s in settings))


@pytest.fixture(scope="module")
def predicted(recolab, run):
    return recolab("predict", "experiment=tpc_encoder", f"data.path={run}/events.h5")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


class User:
    """Someone with a report open in a browser of their own."""

    def __init__(self, page, downloads):
        self.page, self.downloads, self.press = page, downloads, page.keyboard.press
        self.tiles = page.locator(".gallery button")

    def open(self, folder):
        self.page.goto((folder / "report.html").as_uri())
        self.page.wait_for_function(f"{VIEWER} && Bokeh.documents.every((own) => own.is_idle)")
        self.page.locator(".viewer .controls").evaluate("(bar) => bar.scrollIntoView()")

    def type(self, field, text):
        self.page.get_by_label(field).fill(text)
        self.press("Enter")

    def text(self, selector):
        return self.page.locator(selector).text_content()

    def numbers(self):
        return [int(text.partition(":")[0]) for text in self.tiles.all_text_contents()]

    def dots(self, plane):
        """Each event's place on the screen, and the corners of the plot."""
        found = self.page.evaluate(f"""() => {{
            const {{ plots, source }} = {VIEWER}.planes;
            const {{ frame, el }} = Bokeh.index.find_one(plots[{plane}]);
            const {{ left, top }} = el.getBoundingClientRect();
            const on = (scale, values, shift) => [...scale.v_compute(values)].map((v) => v + shift);
            const {{ x0, x1, y0, y1 }} = frame.bbox;
            return [source.data.event, on(frame.x_scale, source.data.x{plane}, left),
                on(frame.y_scale, source.data.y{plane}, top),
                [[x0 + left + 2, y0 + top + 2], [x1 + left - 2, y1 + top - 2]]];
        }}""")
        return pd.DataFrame(np.transpose(found[1:3]), np.array(found[0], int)), found[3]

    def lasso(self, corners):
        self.page.mouse.move(*corners[0])
        self.page.mouse.down()
        for corner in [*corners[1:], corners[0]]:
            self.page.mouse.move(*corner)
        self.page.mouse.up()
        self.page.wait_for_function(f"{VIEWER}.selected.size > 0")

    def download(self):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name="download labels.csv").click()
        download.value.save_as(self.downloads / "labels.csv")
        table = pd.read_csv(self.downloads / "labels.csv", dtype={"label": str})
        return table.set_index("event")["label"].to_dict()

    def load(self, text, encoding="utf-8"):
        (self.downloads / "given.csv").write_text(text, encoding)
        self.page.evaluate(f"{VIEWER}.say('')")
        self.page.locator("[type=file]").set_input_files(self.downloads / "given.csv")
        self.page.locator(".message:not(:empty)").wait_for()
        return self.text(".message")


@pytest.fixture
def user(browser, tmp_path):
    """The pages must fetch nothing and raise nothing."""
    with browser.new_context(offline=True, viewport={"width": 1366, "height": 768}) as context:
        page, fetched, errors = context.new_page(), [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield User(page, tmp_path)
    assert errors == [] and [url for url in fetched if url.startswith("http")] == []


def around(dots, frame):
    """A loop round the nine tenths of some dots that are nearest to their middle."""
    offsets = dots - dots.median()
    distances = ((offsets @ np.linalg.inv(offsets.cov())) * offsets).sum(axis=1)
    core = offsets[distances < distances.quantile(0.9)].to_numpy()
    return (1.15 * core[ConvexHull(core).vertices] + dots.median().to_numpy()).clip(*frame).round()


def test_a_run_is_sorted_across_a_reload_and_the_next_report_goes_on(
    recolab, run, predicted, user, monkeypatch
):
    truth, drawn = pd.read_csv(run / "labels.csv")["label"], {}
    user.open(predicted)
    for name in ("proton", "pair", "alpha"):
        dots, frame = user.dots(0)
        loop = around(dots.loc[truth.index[truth == name]], frame)
        user.lasso(loop)
        user.type("new class", name)
        drawn |= dict.fromkeys(dots.index[Polygon(loop).contains_points(dots)], name)
        user.open(predicted)
    labels = pd.Series(user.download())
    assert len(labels) > 1300 and (labels == truth[labels.index]).mean() > 0.9
    assert len(set(labels.items()) ^ set(drawn.items())) < 15  # dots on the line may go either way

    monkeypatch.chdir(user.downloads)
    _, *command = shlex.split(user.text("ol pre"))
    evaluated = recolab(*command, *only("saved_probe", "search"), "logger=none")
    probe, events = load(evaluated), read(run / "events.h5")
    assert (probe.predict(events)["prediction"] == truth).mean() > 0.85
    user.open(evaluated)
    user.tiles.first.click()
    user.press("2")  # which is still the second class that was made
    assert user.download() == {**labels, user.numbers()[0]: "pair"}

    results = summarise(probe, events)
    write_results([results], user.downloads, "classified")
    user.open(user.downloads)
    row = probe.predict(events).query("reason != ''").iloc[0]
    user.type("event number", str(row["event"]))
    facts = user.text("aside dl")
    assert f"{row['reason']}: " in facts and f"{row['range']:.1f} mm" in facts
    groups = user.page.evaluate(f"{VIEWER}.data.groups")
    painted = pd.Series(user.page.evaluate(f"{VIEWER}.planes.source.data.colour"), groups)
    for dots in results.figures["range_energy"].axes[0].collections:
        if (name := dots.get_label().split()[0]) != "unknown":  # most of those have a label
            assert to_hex(dots.get_facecolor()[0]) == painted[name].mode()[0]


def test_keys_label_and_advance_and_nothing_is_labelled_unasked(predicted, user):
    user.open(predicted)
    for name in ("one", "two"):
        user.type("new class", name)
    first, second, third, *_ = user.numbers()
    for key in ("1", "ArrowRight", "Control+2", "Alt+2", "1", "2", "2", "Control+z"):
        user.press(key)
    assert user.download() == {first: "one", second: "two"}
    user.tiles.nth(2).click()
    user.page.mouse.move(*user.dots(0)[0].iloc[0])
    assert user.text("aside h4") == f"Event {third}: no label"

    user.page.locator(".viewer select").select_option("labelled one")
    user.press("2")  # the selection of the other gallery is gone
    user.page.mouse.click(*user.dots(0)[1][0])  # an empty corner of the map
    user.press("2")
    assert user.download() == {first: "one", second: "two"}

    def dot(event):
        data = f"{VIEWER}.planes.source.data"
        return user.page.evaluate(f"{data}.colour[{data}.event.indexOf('{event}')]")

    assert dot(first) != dot(second) != dot(third)
    user.page.get_by_role("button", name="select all").click()
    user.press("2")
    assert dot(first) == dot(second) and "two (2)" in user.text(".classes")
    user.page.once("dialog", lambda question: question.accept("both"))
    user.page.get_by_label("rename two").click()
    assert user.download() == {first: "both", second: "both"}

    dots, (low, high) = user.dots(1)  # a gate in the range-energy plane
    gate = np.array([low, [low[0] + 80, low[1]], [low[0] + 80, high[1]], [low[0], high[1]]]).round()
    user.lasso(gate)
    inside = Polygon(gate).contains_points(dots).sum()
    assert inside > 200 and abs(int(user.text(".count").split()[0]) - inside) < 10


def test_the_page_and_the_reader_agree_on_names_and_files(run, predicted, user):
    user.open(predicted)
    user.tiles.first.click()
    for name in ("None", "N/A", "nan", "Unknown", "1.0", "'a"):
        user.type("new class", name)
        assert "Choose another name" in user.text(".message")
    names = ["-ve", "+ion", "=1+1", 'é, "slow"', "<b>x</b>", "12"]
    for name in names:
        user.type("new class", name)
    given = dict(zip(user.numbers(), names, strict=False))
    saved = user.download()
    source = TpcSource(run / "events.h5", labels=user.downloads / "labels.csv")
    assert dict(zip(source.labelled.events.numbers, source.labelled.labels, strict=True)) == given

    text = (user.downloads / "labels.csv").read_text()
    user.page.evaluate("localStorage.clear()")
    user.open(predicted)
    assert "event 50 two labels" in user.load("event,label\n50,a\n5.0e+01,b\n")
    assert "UTF-8" in user.load("event,label\n5,schräg\n", "cp1252")
    assert "needs a header" in user.load("5,a\n")
    assert "Loaded 6 labels" in user.load(text) and user.download() == saved
    user.load("\ufeffMy labels\r\n\r\nLabel;Event\r\nslow;7\r\n;8\r\n")
    assert user.download() == saved | {7: "slow"}


def test_a_long_track_is_drawn_straight_and_the_page_fits_any_window(run, user):
    line = np.column_stack([np.linspace([-30, -15, 0], [35, 18, 5], 60), np.full(60, 500)])
    events = Events.from_clouds([line, *read(run / "events.h5")[:40]])
    write_results([summarise(load("tpc_encoder"), events)], user.downloads, "a long track")
    user.open(user.downloads)
    user.type("event number", "0")
    shown = pd.DataFrame(user.page.evaluate(f"{VIEWER}.large.shown")).sort_values("x")
    assert shown["isFramed"].all()
    np.testing.assert_allclose(shown[[*"xyz"]], line[:, :3], atol=0.01)

    drawn = show(events[:1], window=Window(20, 20)).axes[0].collections[0].get_offsets()
    x, y = drawn[: len(drawn) // 2].T
    assert 10 < len(x) < 60 and abs(np.corrcoef(x, y)[0, 1]) > 0.99999

    for width in (1000, 700, 400):
        user.page.set_viewport_size({"width": width, "height": 768})
        user.page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    image = user.page.locator("figure img").first
    image.click()
    assert user.page.locator("dialog img").bounding_box()["width"] > image.bounding_box()["width"]


def test_found_tracks_are_browsed_from_the_worst_fit(recolab, reference_data, user):
    data = f"data.path={reference_data}/tpc/attpc_tilted"
    folder = recolab("predict", "experiment=tpc_tracks", data)
    user.open(folder)
    worst = pd.read_csv(folder / "tracks.csv").sort_values("helix_miss").dropna(subset="helix_miss")
    worst, hits = worst.iloc[-1], pd.read_parquet(folder / "hits.parquet")
    assert f"{worst['helix_miss']:.1f} mm off its helix" in user.text("aside dl")
    assert user.text("aside h4").startswith(f"Event {worst['event']}:")
    own = hits[(hits["event"] == worst["event"]) & (hits["file"] == worst["file"])].dropna()
    colours = pd.DataFrame(user.page.evaluate(f"{VIEWER}.large.shown"))["colour"]
    assert sorted(colours.value_counts()) == sorted(own["track"].value_counts())
