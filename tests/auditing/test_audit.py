import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import anc_lightning.audit
from anc_lightning.data.phantom import draw_patient
from anc_lightning.sweep.datasets import forget_dataset


@pytest.fixture
def audit(command):
    def call(*overrides):
        forget_dataset()
        result = command(anc_lightning.audit.main, "study=study", *overrides)
        assert (result.status, result.err) == (0, "")
        return result.out, json.loads(Path("study/audit/audit.json").read_text())

    return call


def kinds(findings):
    return {warning["kind"] for warning in findings["warnings"]}


def test_the_phantom_raises_no_alarm(audit):
    out, findings = audit()
    assert "no alarm" in out
    assert findings["warnings"] == findings["duplicates"] == findings["blank"] == []
    assert findings["controls"].keys() == {
        "control_metadata",
        "control_histogram",
        "control_border",
    }
    assert [(row["patients"], row["slices"]) for row in findings["cohort"]] == [(36, 144)] * 2


def test_planted_faults_are_found_shown_and_repeated_by_training(audit, train, open_page):
    for number in range(16):
        folder = Path(
            "scans", ["train", "test"][number >= 12], ["<b>x", "=1+1"][number % 2], f"p{number}"
        )
        folder.mkdir(parents=True)
        Image.fromarray(draw_patient(5, number, 1, False)[0][0]).save(folder / "<i>a.png")
    first, second = "train/<b>x/p0/<i>a.png", "train/=1+1/p1/<i>a.png"
    Image.open(f"scans/{first}").resize((200, 200)).save(
        "scans/train/=1+1/p3/small.jpg", quality=80
    )
    shutil.copy(f"scans/{second}", "scans/test/=1+1/p13/copy.png")
    Image.new("L", (64, 64)).save("scans/train/<b>x/p2/empty.png")
    Path("scans/train/<b>x/p4").rename("scans/train/<b>x/p5")
    Path("scans/test/<b>x/p14").rename("scans/test/<b>x/p6")
    Path("scans/train/<b>x/p2/notes.txt").write_text("")

    dataset = ["dataset=custom", "dataset.path=scans", "dataset.positive=<b>x"]
    _, findings = audit(*dataset, "protocol.size=32")
    across_classes = [first, "train/=1+1/p3/small.jpg"]
    across_split = ["test/=1+1/p13/copy.png", second]
    assert findings["duplicates"] == [across_split, across_classes]
    assert findings["duplicates_across_classes"] == [across_classes]
    assert findings["duplicates_across_split"] == [across_split]
    assert findings["blank"] == ["train/<b>x/p2/empty.png"]
    assert (findings["patients_under_two_labels"], findings["patients_across_split"]) == (
        ["p5"],
        ["p6"],
    )
    assert sum(row["exclusions"] for row in findings["cohort"]) == 1
    assert {row["label"]: row["slices"] for row in findings["cohort"] if row["label"]} == {
        "<b>x": 9,
        "=1+1": 10,
    }

    out = train("-m", "model=rbfnn", *dataset).out
    assert len(findings["warnings"]) >= 6
    for warning in findings["warnings"]:
        assert f"Warning   {warning['text']}\n" in out
        assert warning["text"][:30] in Path("study/report/tables.md").read_text()

    page = open_page(Path("study/audit/index.html"))
    assert all(text in page.inner_text("body") for text in (first, "across classes", "notes.txt"))
    assert page.locator("b, i").count() == 0


@pytest.mark.parametrize("planted", [True, False])
def test_a_scanner_that_goes_with_the_label_is_named(audit, series, chest, planted):
    rng = np.random.default_rng(0)
    for number in range(20):
        volume = chest(2) + 300 * rng.integers(0, 2, (2, 5, 6), np.int16).repeat(8, 1).repeat(8, 2)
        maker = ["Alpha", "Beta"][number % 2 if planted else number // 10]
        tags = {"PatientID": f"id{number}", "Manufacturer": maker, "InstitutionName": "Bern"}
        series(f"scans/{['COVID', 'Normal'][number % 2]}/{number}", volume, **tags)
    out, findings = audit("dataset=custom", "dataset.path=scans", "protocol.size=32")
    assert ("control_metadata" in kinds(findings)) is planted
    assert ("goes with the label: scanner." in out) is planted
    covid = findings["cohort"][0]
    assert (covid["site"], covid["patients"], covid["scans"], covid["slices"]) == (
        "Bern",
        10,
        10,
        20,
    )
    assert covid["scanners"] == ({"Alpha": 20} if planted else {"Alpha": 10, "Beta": 10})


def test_ucsds_copies_and_its_metadata_shortcut(audit, real_data):
    _, findings = audit(
        "dataset=ucsd", f"dataset.path={real_data / 'ucsd-covid-ct'}", "protocol.size=32"
    )
    assert [
        {Path(path).name for path in pair} for pair in findings["duplicates_across_classes"]
    ] == [
        {"kjr-21-e24-p5-29.png", "71%0.jpg"},
        {"kjr-21-e24-p5-31.png", "71%1.jpg"},
    ]
    assert findings["controls"]["control_metadata"] == pytest.approx(92, abs=3)
    assert "control_metadata" in kinds(findings)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dataset=custom", "dataset.path=nowhere"], "nowhere does not exist"),
        (["dataset.patient=3"], "Did you mean dataset.patients?"),
    ],
)
def test_bad_input_gets_one_line(command, arguments, cause):
    result = command(anc_lightning.audit.main, *arguments)
    (line,) = result.err.splitlines()
    assert (result.status, cause in line, list(Path().iterdir())) == (1, True, [])


def test_a_dataset_of_ones_own_config(audit):
    Path("my conf/dataset").mkdir(parents=True)
    Path("my conf/dataset/few.yaml").write_text(
        "name: few\nlayout: phantom\npatients: 2\nslices: 1\n"
    )
    _, findings = audit("dataset=few", "--config-dir", "my conf")
    assert (findings["slices"], findings["controls"], kinds(findings)) == (2, {}, {"untested"})
