import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

from anc_lightning.data import load_slices
from anc_lightning.data.phantom import draw_patient
from anc_lightning.inference import load_model

ANC = ("--method", "anc")


def new_pictures(root, names):
    rng = np.random.default_rng(5)
    for name in names:
        (path := Path(root, name)).parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(rng.integers(0, 256, (12, 12), np.uint8))
        image.resize((60, 48), Image.Resampling.BICUBIC).save(path)
    return Path(root)


@pytest.mark.parametrize("method", ["anc", "rbfnn"])
def test_a_fold_repeats_its_stored_probabilities_and_a_study_averages_its_folds(
    trained, predict, method
):
    folds = []
    for fold in (0, 1):
        given = predict(
            trained.study, trained.scans, "--method", method, "--fold", fold, out=f"{fold}"
        )
        folds.append(given.slices.set_index("path"))
        stored = trained.stored.query("method == @method and fold == @fold").set_index("path")
        assert stored.p_COVID.std() > 1e-3
        assert np.allclose(folds[-1].p_COVID[stored.index], stored.p_COVID, atol=1e-5)
        assert set(folds[-1].query("seen == ''").index) == set(stored.index)
    both = predict(trained.study, trained.scans, "--method", method)
    assert np.allclose(both.slices.p_COVID, (folds[0].p_COVID + folds[1].p_COVID) / 2)
    assert set(both.slices.seen) == {"trained on"}
    assert "there are no indicators" in both.out
    assert not Path("out/summary.csv").exists()


@pytest.mark.slow
def test_every_method_of_table_8_is_saved_and_used(train, pictures, predict, export):
    methods = "elm_ba,we_bbo,wre,dcnn_sp,googlenet_cod,resnet18,resnet50,covnet"
    data = ["dataset=custom", f"dataset.path={pictures(per_patient=1)}", "protocol=demo"]
    train("-m", f"model={methods}", "fold=0", *data)
    stored = pd.read_csv("study/report/predictions.csv")
    for method in methods.split(","):
        export("study", "--method", method, "--overwrite")
        given = predict("export", "scans", "--overwrite").slices.set_index("path").p_COVID
        own = stored[stored.method == method]
        assert np.allclose(given["scans/" + own.path], own.p_COVID, atol=1e-5), method
    export("study", "--method", "dcnn_sp", "--onnx", "--overwrite")  # which checks its own graph


def test_external_validation_leaves_out_what_was_seen_and_matches_scikit_learn(trained, predict):
    names = [f"{c}/{c}-{p}/{n}.png" for c in ("covid", "non-COVID") for p in "abcd" for n in "12"]
    root = new_pictures("new", [*names, "covid/Patient-COVID-1/other.png", "covid/renamed/2.png"])
    with Image.open(trained.scans / "COVID/patient-COVID-0/img0.png") as image:
        image.convert("RGB").save(root / "covid/renamed/copy.bmp")

    result = predict(trained.study, root, *ANC)
    assert result.slices.query("seen != ''").set_index("path").seen.to_dict() == {
        "new/covid/Patient-COVID-1/other.png": "patient trained on",
        "new/covid/renamed/2.png": "patient trained on",
        "new/covid/renamed/copy.bmp": "trained on",
    }
    fresh = result.slices.query("seen == ''")
    patients = fresh.groupby(["patient", "label"], as_index=False).p_COVID.mean()
    for file, rows in [("summary", fresh), ("patient-summary", patients)]:
        summary = pd.read_csv(f"out/{file}.csv", index_col="indicator")
        truth, said = rows.label == "COVID", rows.p_COVID > 0.5
        assert summary.n.auc == len(rows)
        assert summary["mean"].auc == pytest.approx(
            100 * metrics.roc_auc_score(truth, rows.p_COVID)
        )
        assert summary["mean"].accuracy == pytest.approx(100 * metrics.accuracy_score(truth, said))
        assert summary.low.auc < summary["mean"].auc < summary.high.auc
    written = pd.read_csv("out/patient-predictions.csv", index_col="patient")
    assert np.allclose(written.p_COVID[patients.patient], patients.p_COVID)
    assert "cannot" not in result.out

    others = predict(trained.study, root, *ANC, "--other-patients", out="others").slices
    assert (others.seen != "").sum() == 2


def test_labels_that_do_not_match_say_how_to_map_them(trained, predict):
    root = new_pictures("new", [f"{name}/{n}.png" for name in ("Sick", "Healthy") for n in "12"])
    assert "--classes 'Healthy=CLASS'" in predict(trained.study, root, *ANC, status=1).err
    assert not Path("out").exists()
    mapped = predict(trained.study, root, *ANC, "--classes", "sick=COVID", "Healthy=non-covid")
    assert mapped.slices.label.tolist() == ["NonCOVID"] * 2 + ["COVID"] * 2
    assert "inputs have no patient id" in mapped.out
    partly = predict(trained.study, root, *ANC, "--classes", "Sick=COVID", "Healthy=", out="partly")
    assert partly.slices.label.tolist() == ["", "", "COVID", "COVID"]
    assert set(predict(trained.study, root, *ANC, "--no-labels", out="bare").slices.label) == {""}


def test_files_folders_zips_and_tables_give_the_same(trained, predict):
    root = new_pictures("new", ["p1/=a.png", "p1/b.png", "p2/c.png"])
    Path("list.csv").write_text("File;MRN\nnew/p1/=a.png;7\nnew/p1/b.png;7\nnew/p2/c.png;=8\n")
    shutil.make_archive("new", "zip", root)
    expected = load_model(trained.study, method="anc").probabilities(
        load_slices(root, 32, [2, 10, 6, 4])
    )
    for number, (inputs, patients) in enumerate(
        [
            (sorted(root.rglob("*.png")), ["", "", ""]),
            ([root], ["p1", "p1", "p2"]),
            (["new.zip"], ["p1", "p1", "p2"]),
            (["list.csv"], ["7", "7", "'=8"]),
        ]
    ):
        slices = predict(trained.study, *inputs, *ANC, out=f"out{number}").slices
        assert np.allclose(slices[["p_COVID", "p_NonCOVID"]], expected, atol=1e-6)
        assert slices.patient.tolist() == patients


def test_series_and_volumes_follow_the_stored_rules(trained, predict, series, nifti, chest, load):
    for label in ("COVID", "NonCOVID"):
        series(f"new/{label}/x", chest(30, range(8, 24)), PatientID=f"id-{label}")
    series("new/COVID/x", chest(1), PatientID="id-COVID", ImageType=["ORIGINAL", "", "LOCALIZER"])
    nifti("new/NonCOVID/y/scan.nii.gz", chest(30, range(4, 20)))
    slices = predict(trained.study, "new", *ANC).slices
    catalogue = load("new", slices=4).catalogue
    expected = zip("new/" + catalogue.path, catalogue.frame, catalogue.patient, strict=True)
    assert set(zip(slices.path, slices.frame, slices.patient, strict=True)) == set(expected)
    assert pd.read_csv("out/left-out.csv").reason.tolist() == ["a scout"]
    assert pd.read_csv("out/patient-predictions.csv").slices.tolist() == [4, 4, 4]
    assert len(predict(trained.study, "new", *ANC, "--slices", "all", out="all").slices) == 90


def test_one_series_of_a_training_patient_is_marked(trained, predict, series, chest):
    folder = series("new", chest(6), PatientID="patient-COVID-2")
    assert set(predict(trained.study, folder, *ANC).slices.seen) == {"patient trained on"}
    assert len(predict(trained.study, *folder.iterdir(), *ANC, out="named").slices) == 6


def test_what_is_unlike_the_training_slices_is_flagged(train, predict, dicom):
    train("dataset.patients=40", "model=rbfnn")
    Path("new").mkdir()
    for patient in range(10):
        Image.fromarray(draw_patient(9, patient, 1, patient % 2)[0][0]).save(f"new/ct{patient}.png")
    chest = draw_patient(9, 0, 1, False)[0][0]
    for name, image in {"inverted": ~chest, "blank": 0 * chest, "corner": chest[:99, :99]}.items():
        Image.fromarray(image).save(f"new/{name}.png")
    mri = dicom("mri.dcm", chest.astype(np.uint16), Modality="MR")
    result = predict("study", "new", mri)
    unlike = result.slices.set_index("path").unlike
    assert unlike["mri.dcm"] == "not CT in Hounsfield units"
    assert all(unlike[f"new/{name}.png"] for name in ("inverted", "blank", "corner"))
    assert (unlike.filter(like="new/ct") != "").sum() <= 1
    assert "Do not rely" in result.out
    assert "Only 1 of run 0's 2 folds" in result.out


def test_a_damaged_file_is_named_and_costs_the_others_nothing(trained, predict):
    root = new_pictures("new", ["a.png", "b.png", "c.png"])
    (root / "b.png").write_bytes((root / "b.png").read_bytes()[:200])
    Image.new("L", (8, 8)).save(root / "small.png")
    result = predict(trained.study, root, *ANC, status=1)
    assert result.slices.path.tolist() == ["new/a.png", "new/c.png"]
    assert "new/b.png" in result.err
    assert "small.png (the model's crop" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--method (one of: anc, rbfnn)"),
        (["--method", "ancc"], "one of: anc, rbfnn, control_histogram"),
        ([*ANC, "--fold", "2"], "Set --fold to one of: 0, 1"),
        (["--method", "control_histogram"], "has no saved weights"),
        (["--method", "rbfnn", "--heatmaps"], "rbfnn is no network"),
        ([*ANC, "--layer", "block.1"], "Did you mean blocks.1?"),
        ([*ANC, "--layer", "head"], "gives no feature maps"),
        ([*ANC, "--slices", "0"], "whole number from 1"),
        ([*ANC, "--classes", "a=b"], "the model has no b"),
        ([*ANC, "--masks", "none"], "is not a folder"),
        (["absent.png", *ANC], "absent.png does not exist"),
        ([".", *ANC], "lies inside the input"),
    ],
)
def test_errors_are_one_line_and_leave_nothing(trained, predict, arguments, message):
    (line,) = predict(trained.study, trained.scans, *arguments, status=1).err.splitlines()
    assert message in line
    assert not Path("out").exists()


def test_earlier_results_go_only_when_asked_and_only_for_new_ones(trained, predict):
    root = new_pictures("new", ["a.png", "b.png"])
    predict(trained.study, root, *ANC, "--heatmaps")
    Path("out/summary.csv").write_text("mine")
    assert "--overwrite" in predict(trained.study, root / "a.png", *ANC, status=1).err
    assert len(predict(trained.study, "absent", *ANC, "--overwrite", status=1).slices) == 2
    assert len(predict(trained.study, root / "a.png", *ANC, "--overwrite").slices) == 1
    assert Path("out/summary.csv").read_text() == "mine"
    assert not Path("out/heatmaps").exists()


@pytest.mark.parametrize(
    ("names", "inputs", "expected"),
    [
        (["a/b/COVID/p/1.png", "a/b/NonCOVID/q/1.png"], ["new"], ["COVID p", "NonCOVID q"]),
        (
            ["covid/COVID/images/p/1.png", "covid/NonCOVID/images/q/1.png"],
            ["new"],
            ["COVID p", "NonCOVID q"],
        ),
        (["COVID/images/p/1.png", "COVID/images/q/1.png"], ["new"], ["COVID p", "COVID q"]),
        (["test/p/1.png", "train/q/1.png"], ["new"], [" p", " q"]),
        (["COVID/1.png", "NonCOVID/1.png"], ["new/COVID", "new/NonCOVID"], ["COVID ", "NonCOVID "]),
        (["covid/p/1.png", "covid/q/1.png"], ["new/covid"], [" p", " q"]),
        (["p/1.png", "q/1.png"], ["new", "new/../new/p"], [" p", " q"]),
    ],
)
def test_folders_give_labels_and_patients_however_they_are_wrapped(
    trained, predict, names, inputs, expected
):
    (new_pictures("new", names) / "notes.csv").write_text("day,weather\n1,rain\n")
    slices = predict(trained.study, *inputs, "--method", "rbfnn").slices
    assert (slices.label + " " + slices.patient).tolist() == expected


def test_a_patient_is_known_by_any_id_that_training_had(train, predict, series, chest):
    rows = ["path,label,patient,split"]
    for number, part in enumerate(["train"] * 4 + ["val"] * 2 + ["test"] * 2):
        volume = np.random.default_rng(number).integers(-1000, 100, (1, 40, 48), np.int16)
        folder = series(f"old/{number}", volume, PatientID=f"MRN{number}")
        rows.append(f"{folder},{['COVID', 'Normal'][number % 2]},00{number},{part}")
    Path("old.csv").write_text("\n".join(rows))
    train("model=rbfnn", "dataset=custom", "dataset.path=old.csv", "protocol.split=official")
    own = predict("study", "old.csv", out="own").slices
    assert own.seen.tolist() == ["trained on"] * 4 + ["validated on"] * 2 + [""] * 2

    series("visit", chest(1), PatientID="MRN2")
    new_pictures("new", ["003/a.png", "listed/b.png", "listed/c.png"])
    Path("new/listed/list.csv").write_text("path,label,patient\nb.png,,1\nc.png,COVID,7\n")
    seen = predict("study", "visit", "new/003", "new/listed", "--no-labels").slices.seen
    assert seen.tolist() == ["patient trained on"] * 3 + [""]


def test_tables_are_read_with_predicts_own_options(trained, predict):
    root = new_pictures("new", [f"{c}/{n}/a.png" for c in ("COVID", "NonCOVID") for n in (1, 2)])
    assert "2 patient ids have several labels" in predict(trained.study, root, *ANC).out
    Path("list.csv").write_text("Bild,PCR\nCOVID/1/a.png,NonCOVID\n")
    error = predict(trained.study, root, *ANC, "--table", "list.csv", out="other", status=1).err
    assert "--columns label=HEADING" in error
    model = load_model(trained.study, method="anc")
    table = model.predict("new", table="list.csv", columns={"path": "Bild", "label": "PCR"})
    assert table.label.tolist() == ["NonCOVID"]


@pytest.mark.parametrize("patients", [1, 3])
def test_too_few_patients_get_a_warning_and_one_no_interval(trained, predict, patients):
    names = [
        f"{c}/{c}{n}/{s}.png" for c in ("COVID", "NonCOVID") for n in range(patients) for s in "ab"
    ]
    result = predict(trained.study, new_pictures("new", names), *ANC)
    assert f"A class has only {patients} of the patients" in result.out
    assert pd.isna(pd.read_csv("out/summary.csv", index_col=0).low.accuracy) == (patients == 1)


def test_a_pattern_gives_the_patients_of_new_scans(trained, predict):
    new = new_pictures("new", ["a7_1.png", "a7_2.png", "a8_1.png"])
    given = predict(trained.study, new, "--method", "rbfnn", "--patient-pattern", r"(a\d)_")
    assert given.slices.patient.tolist() == ["a7", "a7", "a8"]
