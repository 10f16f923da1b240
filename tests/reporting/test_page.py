"""The page, its figures and its LaTeX, on names that try to break them."""

import os
import re
import shutil
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import anc_lightning.report
from anc_lightning.reporting import page
from anc_lightning.reporting.figures.canvas import wrapped
from anc_lightning.reporting.figures.results import draw_results
from anc_lightning.reporting.section import read_sections
from anc_lightning.study.store import Study
from tests.conftest import train_in

CLASSES = ["<b>x", "=1+1", "a_b%"]
ODD_NAME = "[é] 肺 $a$ & #1 {~^} \\input --"


@pytest.fixture(scope="module")
def stored(tmp_path_factory, write_pictures):
    """Two datasets in one study, whose data is then deleted."""
    folder = tmp_path_factory.mktemp("stored")
    root = write_pictures(folder / "secret-ward", CLASSES, count=8, per_patient=2)
    for file in root.rglob("img*.png"):
        file.rename(file.with_name(f"<i>{file.name}"))
    common = [
        *["+experiment=table8", "study=study"],
        *["model=anc,rbfnn,control_border", "protocol=demo", "protocol.size=32"],
        *["protocol.epochs=2", "protocol.runs=2", "protocol.folds=2", "report.page=false"],
        *["logger.mode=disabled", f"cache={folder / 'cache'}"],
    ]
    own = ["dataset=custom", f"dataset.path={root}", f"dataset.name={ODD_NAME}"]
    for dataset in (own, ["dataset.patients=12", "model.title=A rather long name for a model"]):
        models = ["model=elm_ba"] * (dataset is not own)
        train_in(folder, *common, *dataset, *models)
    shutil.rmtree(root)
    shutil.rmtree(folder / "cache")
    return folder / "study"


@pytest.fixture(scope="module")
def built(stored):
    """The study's report, and for each figure where its texts lie."""
    layouts, render = [], page.render

    def measure(figure):
        files = render(figure)
        FigureCanvasAgg(figure)
        texts = []
        with pytest.MonkeyPatch.context() as patch:
            # Ticks out of range exist too, so only what is drawn counts.
            patch.setattr(Text, "draw", lambda text, _: texts.append(text))
            figure.canvas.draw()
        shown = [text for text in set(texts) if text.get_visible() and text.get_text()]
        layouts.append((figure.bbox, [(t.get_text(), t.get_window_extent()) for t in shown]))
        return files

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "render", measure)
        patch.setattr(sys, "argv", ["anc", str(stored)])
        anc_lightning.report.main()
    return stored / "report", layouts


def test_the_study_alone_gives_every_table_and_figure(built):
    report, _ = built
    for stem in ("table5", "table6", "table7", "table8", "table8-datasets", "paper"):
        assert {file.suffix for file in report.glob(f"{stem}.*")} == {".md", ".csv", ".tex"}
    for start in (
        "fig03",
        "fig11",
        "fig12",
        "fig13",
        "fig14",
        "fig15",
        "curves",
        "confusion",
        "calib",
    ):
        assert {file.suffix for file in report.glob(f"{start}*")} == {".png", ".pdf"}
    assert all(b"/Type3" not in file.read_bytes() for file in report.glob("*.pdf"))
    methods = (report / "methods.txt").read_text()
    for fact in ("Runs: 2, where the paper has 10", "The seed was 0", "torch 2.", "anc train +exp"):
        assert fact in methods


def test_no_text_of_a_figure_is_clipped_or_overlaps(built):
    assert len(built[1]) > 10
    for frame, texts in built[1]:
        assert len(texts) > 3
        for text, box in texts:
            assert all(frame.padded(1).contains(*corner) for corner in box.corners()), (
                text,
                box,
                frame,
            )
        for (first, box), (second, other) in combinations(texts, 2):
            assert not box.padded(-1).overlaps(other), (first, second)


@pytest.mark.parametrize("width", [1280, 900])
def test_the_page_in_a_browser(built, open_page, width):
    browser = open_page(built[0] / "index.html", width)
    text = browser.inner_text("body")
    assert all(name in text for name in [*CLASSES, ODD_NAME, "<i>img"])
    assert browser.locator("b, i").count() == 0
    assert browser.locator("img").count() == len(list(built[0].glob("*.png")))
    assert text.index("highest MCC") < text.index("Table 5.") < text.index("on its private data")


def test_names_stay_text_in_csv(built):
    for file in built[0].glob("*.csv"):
        cells = pd.read_csv(file, dtype=str, header=None).stack().dropna()
        assert not cells.str.match(r"[=+@]|-[^\d]").any(), file
    assert "'=1+1" in set(pd.read_csv(built[0] / "predictions.csv").label)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_keeps_the_names(built):
    for file in built[0].glob("*.tex"):
        shutil.copy(file, ".")
    inputs = "".join(rf"\input{{{file}}}\clearpage" for file in Path().glob("table[5-8]*.tex"))
    Path("own.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}{inputs}\end{{document}}"
    )
    for document in ("own", "tables"):
        run = ["pdflatex", "-halt-on-error", "-interaction=batchmode", document]
        subprocess.run(
            run, check=True, capture_output=True, env=os.environ | {"TEXMFVAR": str(Path.cwd())}
        )
        assert "Overfull" not in Path(f"{document}.log").read_text("latin-1")
    labels = re.findall(r"newlabel{(.*?)}", Path("own.aux").read_text("latin-1"))
    assert len(set(labels)) == len(labels)
    assert {"tab:table8", "tab:table8-2"} < set(labels)
    source = Path("table8.tex").read_text()
    assert r"\$a\$ \& \#1 \{\textasciitilde{}\textasciicircum{}\} \textbackslash{}input" in source


def test_a_shared_report_has_no_image_path_or_id_and_spares_the_users_files(built, command):
    shutil.copytree(built[0].parent, "study")
    Path("study/report/my-notes.txt").write_text("mine")
    secrets = ["secret-ward", "patient-<b>", "patient-&lt;", "img0", "synthetic-0", "/tmp"]

    def leaked():
        texts = [f.read_bytes() for f in Path("study/report").iterdir() if f.suffix != ".png"]
        texts = [re.sub(rb"base64,[^\"]+", b"", text) for text in texts]
        return {secret for secret in secrets for text in texts if secret.encode() in text}

    assert leaked() >= set(secrets[:-1])
    assert command(anc_lightning.report.main, "study", "--share").status == 0
    assert not leaked()
    pictures = [file.stem for file in Path("study/report").glob("*.p[nd][gf]")]
    assert {name.split("-")[0] for name in pictures} == {
        *["fig12", "fig13", "fig14", "curves", "confusion", "calibration"]
    }
    assert Path("study/report/index.html").read_text().count("<img") == len(pictures) / 2
    assert "dataset.path=PATH" in Path("study/report/methods.txt").read_text()
    assert Path("study/report/my-notes.txt").exists()


def test_the_ranking_shows_each_interval_whole(stored):
    sections = read_sections(Study(stored), None)
    figure = next(own for own in draw_results(sections) if own.stem == "fig14-methods").figure
    for axes, section in zip(figure.axes, sections, strict=True):
        assert axes.get_xlim()[0] <= min(s.slices.interval("mcc")[0] for s in section.table8.rows)


def test_a_finished_sweep_draws_again_only_what_is_missing(train):
    sweep = ["-m", "model=rbfnn", "report.page=true"]
    train(*sweep)
    written = Path("study/report/index.html").stat().st_mtime_ns
    train(*sweep)
    assert Path("study/report/index.html").stat().st_mtime_ns == written
    Path("study/report/fig12-roc.pdf").unlink()
    train(*sweep)
    assert Path("study/report/fig12-roc.pdf").exists()
    train("-m", "model=elm_ba")
    assert not Path("study/report/index.html").exists()  # it would be out of date


@pytest.mark.parametrize("width", [22, 34])
def test_long_labels_stay_apart_and_keep_their_mark(width):
    labels = [f"timm:convnext_tiny.fb_in22k[optimizer.lr={lr}] (from scratch)" for lr in (1, 2)]
    first, second = (wrapped(label, width, 68 // width - 1) for label in labels)
    assert first != second
    assert first.startswith("timm:conv")
    assert first.endswith("scratch)")
