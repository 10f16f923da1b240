from pathlib import Path

import pandas as pd


def read(name):
    return pd.read_csv(f"study/report/{name}.csv")


def test_every_output_of_the_phantom_says_that_it_is_synthetic(train):
    train("+experiment=ablation_na", "protocol.runs=2")
    assert (read("predictions").groupby(["run", "patient"]).fold.nunique() == 1).all()
    outputs = [*Path("study/report").glob("[!.]*"), *Path("study").glob("fits/*/*/*/*.*")]
    unmarked = {file.stem for file in outputs if b"synthetic" not in file.read_bytes()}
    assert unmarked == {"paper", "heatmaps", "typical"}  # the paper's figures, and arrays
    assert len(list(Path("study").glob("fits/*/*/*/weights.safetensors"))) == 4


def test_a_run_with_a_missing_fold_is_named_and_never_pooled(train):
    train("-m", "run=0")
    out = train("run=1", "fold=1").out
    fold = read("predictions").query("run == 1")
    assert f"accuracy {100 * (fold.label == fold.predicted).mean():.1f}" in out
    assert "run 1 lacks fold 0" in out
    assert "after 1 epoch at 32 pixels" in out
    assert set(read("runs").run) == {0}
    assert read("summary").sd.isna().all()


def test_a_second_dataset_is_table_6_and_may_have_more_classes(train, pictures):
    train("-m")
    out = train(
        "-m", "dataset=custom", f"dataset.path={pictures(classes='ABC')}", "protocol=demo"
    ).out
    assert "Table 6. ANC on custom" in out
    assert "Macro averages" in out
    assert "Groups were inferred" in out
    assert "Table 5. ANC on phantom (synthetic)" in Path("study/report/tables.md").read_text()
    assert set(read("predictions").filter(like="p_")) == {
        "p_COVID",
        "p_Normal",
        "p_A",
        "p_B",
        "p_C",
    }


def test_the_positive_class_can_change_without_a_refit(train):
    train("-m", "dataset.patients=13")
    before = read("summary").set_index("indicator")["mean"]
    assert "0 to run" in train("-m", "dataset.patients=13", "dataset.positive=Normal").out
    after = read("summary").set_index("indicator")["mean"]
    assert before.sensitivity != before.specificity
    assert (after.sensitivity, after.specificity) == (before.specificity, before.sensitivity)


def test_users_text_stays_text(train, pictures):
    root = pictures(classes=("=1+1", "[red]<b>x|"))
    out = train("-m", "dataset=custom", f"dataset.path={root}", "dataset.positive=[red]<b>x|").out
    assert "Positive class: [red]<b>x|." in out
    assert set(read("predictions").label) == {"'=1+1", "[red]<b>x|"}
    assert r"[red]\<b\>x\|" in Path("study/report/tables.md").read_text()
