"""examples/web in headless Chromium, served from localhost. `.ci/run engines` runs this."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

from ort_detops.cli import main
from ort_detops.verify import Tolerance, assert_matches

ROOT = Path(__file__).parents[2]
PHOTO = ROOT / "models/demo/photo.jpg"
LABELS = ["气球", "<img src=x onerror=document.title=1>", "sail & <b>boat</b>"]
PATIENCE_MS = 300_000  # Other steps of CI share the processor.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The address of the example, with the demo exported as the docs say, but for its labels."""
    folder = tmp_path_factory.mktemp("site")
    for name in ("index.html", "detector.js", "node_modules"):
        (folder / name).symlink_to(ROOT / "examples/web" / name)
    (folder / "labels.txt").write_text("\n".join(LABELS), encoding="utf-8")
    flags = ["--target", "standard", "--preprocess", "--outputs", "split", "--labels", folder / "labels.txt"]
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, ["export", PHOTO.parent, "-o", folder / "model.onnx", *flags])))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "there is no chromium on the PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE, timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def page(browser, site):
    page, requested = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(site)
    expect(page.get_by_role("status")).not_to_contain_text("Loading")
    assert page.get_by_role("status").inner_text() == "Choose a photo."
    yield page
    assert [url for url in requested if not url.startswith(site)] == []


def choose(page, file):
    """Returns what the page then says."""
    page.get_by_label("Photo", exact=True).set_input_files(file)
    expect(page.get_by_role("status")).to_contain_text(file.name)
    return page.get_by_role("status").inner_text()


def assert_lists(page, wanted):
    cells = np.reshape(page.locator("td").all_text_contents(), (-1, 3)).tolist()
    rows = [[LABELS.index(label), score, *box.split(", ")] for label, score, box in cells]
    # The usual tolerance, and the rounding of the numbers shown.
    assert_matches(
        np.array(rows).astype(np.float32), wanted, Tolerance(score=0.001 + 0.0005, pixels=0.1 + 0.05)
    )


def test_it_lists_and_draws_what_paddle_finds(page, demo_in_paddle):
    assert choose(page, PHOTO) == "Found 6 in photo.jpg"
    assert_lists(page, demo_in_paddle)
    assert page.locator("img, b").count() == 0
    read = "([x, y]) => [...document.querySelector('canvas').getContext('2d').getImageData(x, y, 1, 1).data]"
    with Image.open(PHOTO) as photo:
        for x1, y1, x2, y2 in demo_in_paddle[:, 2:].astype(int).tolist():
            middle, edge = ((x1 + x2) // 2, (y1 + y2) // 2), (x1, (y1 + y2) // 2)
            assert tuple(page.evaluate(read, list(middle))[:3]) == photo.getpixel(middle)
            assert tuple(page.evaluate(read, list(edge))[:3]) != photo.getpixel(edge)


def test_a_photo_on_its_side_is_turned_upright(page, tmp_path, demo_in_paddle):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(PHOTO).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "侧 面.png", exif=exif)
    choose(page, tmp_path / "侧 面.png")
    assert_lists(page, demo_in_paddle)


def test_it_goes_on_after_a_file_that_is_no_photo(page, tmp_path):
    (tmp_path / "notes.jpg").write_text("notes")
    assert choose(page, tmp_path / "notes.jpg").startswith("Can't read notes.jpg")
    expect(page.locator("canvas")).to_be_hidden()
    Image.open(PHOTO).crop((0, 0, 90, 60)).save(tmp_path / "sky.png")
    assert choose(page, tmp_path / "sky.png") == "Found 0 in sky.png"
    assert page.locator("td").count() == 0


def test_it_says_when_the_model_is_missing(browser, site):
    page = browser.new_page()
    page.route("**/model.onnx", lambda route: route.fulfill(status=404))
    page.goto(site, timeout=PATIENCE_MS)
    expect(page.get_by_role("status")).to_have_text("Can't load model.onnx: the server answered 404")
