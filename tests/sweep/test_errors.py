from pathlib import Path

import pytest

CUSTOM = "dataset=custom dataset.path="


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (CUSTOM + "nowhere", "nowhere does not exist"),
        (CUSTOM + "empty", "empty holds no class folders"),
        (CUSTOM + "single", "only one class, COVID"),
        (CUSTOM + "hollow", "hollow/Normal is empty"),
        (CUSTOM + "corrupt", "corrupt/COVID/img2.png"),
        (CUSTOM + "parts", "parts of a split"),
        (CUSTOM + "scans dataset.slices=some", "whole number, or all"),
        (CUSTOM + "scans dataset.table=sheet.csv", "sheet.csv does not exist"),
        (CUSTOM + "scans cache=scans/cache", "lies inside dataset.path"),
        ("dataset=sars_cov_2", "Kaggle"),
        (CUSTOM + ".", "inside dataset.path"),
        (CUSTOM + "scans dataset.crop=24", "dataset.crop=[24, 24, 24, 24] leaves nothing of"),
        (CUSTOM + "scans dataset.positive=flu", "Choose from COVID, Normal"),
        (CUSTOM + "scans protocol.split=official", "no official split"),
        ("dataset=ucsd dataset.path=scans", "has no Images-processed"),
        ("dataset=custom", "Add dataset.path"),
        ("dataset.path=scans", "Add dataset=custom"),
        ("protocol.folds=13", "protocol.folds=13 is more than the 6 patients"),
        ("fold=2", "fold=2 is out of range"),
        ("+experiment=ablation_na fold=0,2", "fold=2 is out of range"),
        ("-m ++fold=-1", "fold=-1 is out of range"),
        ("-m run=a", "whole numbers"),
        ("fold=0,1", "Add -m"),
        ("protocol.size=16", "protocol.size=16 is out of range"),
        ("protocol.epochs=many", "protocol.epochs"),
        ("protocol.epoch=3", "Did you mean protocol.epochs?"),
        ("+experiment=ablation_na protcol=quick", "Did you mean protocol?"),
        ("+protocol.epoch=3", "no setting protocol.epoch"),
        ("ablation=no_atention", "Did you mean no_attention?"),
        ("experiment=ablation_na", "+experiment="),
        ("-m +experiment=ablation_na,ablation_full", "one after another"),
        ("logger.mode=on", "offline, online, disabled"),
        ("+model.network.depth=3", "depth"),
        ("model.optimizer.lr=-1", "model.optimizer"),
        ("model.network._target_=nowhere.Net", "model.network"),
        ("augmentation.operations=[rotate]", "Did you mean rotation?"),
        ("model.network.attention=no", "Write true or false"),
        ("augmentation.enabled=off", "Write true or false"),
        (CUSTOM + "nested", "counts as one patient"),
        ("model=resnet18 ablation=no_attention", "cannot affect"),
        ("model=rbfnn ablation=no_augmentation", "cannot affect"),
        ("model.name=resnet18", "Add model=timm"),
        (CUSTOM + "scans protocol.split=site", "needs every slice's site"),
        ("+experiment=table8 model.optimizer.lr=0.1", "model=control_metadata has no setting"),
        ("model=timm", "Add model.name=VALUE"),
        ("model=timm model.name=resnet81", "Unknown model (resnet81)"),
        ("model=rbfnn model.features.wavelet=hair", "model.features"),
        ("model=rbfnn ~model.features", "features and an estimator"),
        ("model=control_border model.estimator._target_=builtins.dict", "lacks fit"),
        ("gradcam.layer=head", "no feature maps"),
        ("ablation=14_way augmentation=albumentations", "cannot affect"),
        ("ablation=no_spatial_attention model.network.attention=false", "cannot affect"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(train, pictures, overrides, cause):
    pictures()
    pictures("single", ["COVID"])
    pictures("parts", ["train", "test"])
    pictures("nested", per_patient=6)
    Path("empty").mkdir()
    (pictures("hollow", ["COVID"]) / "Normal").mkdir()
    (pictures("corrupt") / "COVID/img2.png").write_bytes(b"\x89PNG")
    (line,) = train(*overrides.split(), status=1).err.splitlines()
    assert cause in line
    assert not Path("study").exists()


def test_patient_ids_shared_by_classes_are_named(train, pictures):
    root = pictures(per_patient=1)
    for folder in root.glob("*/patient-*"):
        folder.rename(folder.with_name(folder.name[-1]))
    dataset = ["dataset=custom", f"dataset.path={root}"]
    assert "Patient ids in more than one class: 6" in train(*dataset).out


def test_a_diverging_method_fails_the_sweep_but_not_the_other_method(train):
    result = train("-m", "model.optimizer.lr=1e30,0.001", "protocol.batch_size=2", status=1)
    cause, outcome = result.err.splitlines()
    assert "loss is not finite" in cause
    assert "2 of 4 fits failed" in outcome
    assert "Table 5. ANC on" in result.out


@pytest.mark.parametrize("name", ["my scans, (2024) [é] a=b 'c' ü\\", "2024", "a,b", "~ x"])
@pytest.mark.parametrize("flags", [[], ["-m", "fold=0"]])
def test_any_path_works(train, pictures, name, flags):
    pictures(name)
    train(*flags, "dataset=custom", f"dataset.path={name}", f"study={name}-study")
    assert Path(f"{name}-study/report/predictions.csv").exists()
