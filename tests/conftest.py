import contextlib
import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import anc_lightning.train
from anc_lightning.base.source import source_digest
from anc_lightning.sweep.datasets import forget_dataset

pytest_plugins = ["tests.scan_fixtures", "tests.study_fixtures", "tests.wandb_fixtures"]

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# A core for each test, and for the commands that it starts. Nothing has loaded torch yet.
os.environ["OMP_NUM_THREADS"] = "1"

TINY = ["protocol.size=32", "protocol.epochs=1", "protocol.runs=1", "protocol.folds=2"]


def tiny(overrides):
    """Settings that make a fit take a moment. The caller's overrides win."""
    is_phantom = not any(item.startswith("dataset=") for item in overrides)
    phantom = ["dataset.patients=12", "dataset.slices=2"] if is_phantom else []
    given = {item.lstrip("+").partition("=")[0] for item in overrides}
    defaults = [
        *TINY,
        *phantom,
        "logger.mode=disabled",
        "report.page=false",
        "trainer.accelerator=cpu",
        "study=study",
    ]
    return [*(item for item in defaults if item.partition("=")[0] not in given), *overrides]


def train_in(folder, *arguments):
    """For a fixture that tests share, which cannot use the `train` of one test."""
    forget_dataset()
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setattr(sys, "argv", ["anc", *arguments])
        anc_lightning.train.main()


@contextlib.contextmanager
def as_a_new_process(module):
    """Find a module in the working folder, and then forget all about it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        yield
    sys.modules.pop(module, None)
    source_digest.cache_clear()


def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Otherwise each full collection walks through all that the libraries have imported."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANC_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def command(monkeypatch, capsys):
    """Call a command's main() as the shell would, without paying for its imports again."""

    def call(main, *arguments):
        monkeypatch.setattr(sys, "argv", ["anc", *arguments])
        status = 0
        try:
            main()
        except SystemExit as end:
            status = end.code
            if isinstance(status, str):
                print(status, file=sys.stderr)
                status = 1
        output = capsys.readouterr()
        return SimpleNamespace(status=status, out=output.out, err=output.err)

    return call


@pytest.fixture
def train(command):
    def call(*overrides, status=0):
        forget_dataset()
        result = command(anc_lightning.train.main, *tiny(overrides))
        if "logger.mode=offline" in overrides and (wandb := sys.modules.get("wandb")):
            wandb.teardown()  # which closes its files, as the process's exit would
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture
def start_train():
    """The real command, in a process of its own."""
    processes = []

    def start(*overrides, **environment):
        process = subprocess.Popen(
            [sys.executable, "-m", "anc_lightning.train", *tiny(overrides)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def write_pictures():
    """Write class folders of unrelated random pictures."""

    def write(root, classes=("COVID", "Normal"), count=6, per_patient=None):
        rng = np.random.default_rng(0)
        for label in classes:
            for number in range(count):
                folder = root / label
                if per_patient:
                    folder /= f"patient-{label}-{number // per_patient}"
                folder.mkdir(parents=True, exist_ok=True)
                image = Image.fromarray(rng.integers(0, 256, (12, 12), np.uint8))
                image.resize((60, 48), Image.Resampling.BICUBIC).save(folder / f"img{number}.png")
        return root

    return write


@pytest.fixture
def pictures(tmp_path, write_pictures):
    return lambda name="scans", *rest, **options: write_pictures(tmp_path / name, *rest, **options)


# Names each piece of text or picture that is cut off, broken, or lies on another.
LAYOUT_FAULTS = """() => {
    const faults = [], boxes = [];
    for (const element of [document.documentElement, ...document.querySelectorAll("div, pre")])
        if (element.scrollWidth > element.clientWidth + 1)
            faults.push("cut: " + element.innerText.slice(0, 80));
    for (const image of document.images) {
        if (!image.naturalWidth) faults.push("broken: " + image.alt);
        boxes.push([image.getBoundingClientRect(), image.alt]);
    }
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (const range = document.createRange(); walker.nextNode(); ) {
        range.selectNodeContents(walker.currentNode);
        for (const box of range.getClientRects()) boxes.push([box, walker.currentNode.data]);
    }
    boxes.forEach(([a, first], index) => {
        for (const [b, second] of boxes.slice(0, index))
            if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
                Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1)
                faults.push(`overlap: ${first} and ${second}`);
    });
    return faults;
}"""


@pytest.fixture
def open_page():
    """Open a file in Chromium, and check that it is quiet, self-contained and well laid out."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    def visit(file, width=1280):
        page, events = browser.new_page(viewport={"width": width, "height": 900}), []
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("request", lambda request: events.append(request.url))
        page.goto(address := file.resolve().as_uri())
        assert events == [address]
        assert page.evaluate(LAYOUT_FAULTS) == []
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield visit
        browser.close()


@pytest.fixture(scope="session")
def real_data():
    if "ANC_TEST_DATA" not in os.environ:
        pytest.skip("ANC_TEST_DATA is not set")
    return Path(os.environ["ANC_TEST_DATA"])
