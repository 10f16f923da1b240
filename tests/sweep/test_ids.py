"""A new id makes users fit that method again, so it must be meant, and be in the changelog."""

from types import SimpleNamespace

import pytest

from anc_lightning.study.store import method_id
from anc_lightning.sweep import identity
from anc_lightning.sweep.command_line import CONFIG_FOLDER
from anc_lightning.sweep.examination import examine
from tests.sweep.test_configs import compose

# Under protocol=demo, which is from scratch, and under protocol=paper.
IDS = {
    "model=anc": ("26a4859c0c620659", "4105407a8c207c82"),
    "model=anc_plus": ("e839e8dde3add447", "3e4f254a1725bb7e"),
    "model=control_border": ("38cf2c85f2662b27", "817666d6aeae1643"),
    "model=control_histogram": ("2bc4a660a5291bda", "2bed4b5df147e7a2"),
    "model=control_metadata": ("8cb267b46236d86d", "22a592bc49c962c0"),
    "model=covnet": ("8bb47f7fc6735410", "1d8978d64592be59"),
    "model=dcnn_sp": ("13544090dd1f7b9a", "56c204adf5a4bca8"),
    "model=elm_ba": ("e8652e3ee4815dc3", "01a0c90e112eba6e"),
    "model=googlenet_cod": ("050db52989f36bb4", "8500603bd9c97df9"),
    "model=rbfnn": ("771d151c2a8b22bb", "ac59bad95d128798"),
    "model=resnet18": ("7a9522034c06a8ea", "681d44fc69fabb27"),
    "model=resnet50": ("ae790e268f1b8b85", "1dd5ad0c23685b40"),
    "model=we_bbo": ("369bf6749fdf0130", "65189a209700b9b8"),
    "model=wre": ("b045d804ba3ef0b2", "6681397f60ce7f82"),
    "ablation=14_way": ("938c0de6d2e0b14a", "19d78730b7d24417"),
    "ablation=no_attention": ("fda7b24e5944bad6", "48c8d35694170ba3"),
    "ablation=no_augmentation": ("24c15e2d5668e07d", "d697cae4ca121cf0"),
    "ablation=no_channel_attention": ("fb771942b256c0a5", "574f2f7c1bc8e026"),
    "ablation=no_spatial_attention": ("0eb10a282b355d9b", "8bc66e5b74e07ece"),
    "ablation=permuted_labels": ("ee58396a9c207109", "cf92413f41a065f0"),
    "augmentation=albumentations": ("85ac36db98b6499b", "434c4b898291d25a"),
    "model=timm model.name=convnext_tiny.fb_in22k": ("69e0aaad37b5039a", "1225191cab46d347"),
}


@pytest.mark.parametrize("overrides", IDS)
def test_a_shipped_method_keeps_its_id(overrides):
    settings = [compose(*overrides.split(), f"protocol={name}") for name in ("demo", "paper")]
    settings = [examine(s, SimpleNamespace(classes=["COVID", "Normal"])) for s in settings]
    ids = [method_id(identity.method_settings(s), identity.ablation_record(s)) for s in settings]
    assert tuple(ids) == IDS[overrides]


@pytest.mark.parametrize("group", ["model", "ablation"])
def test_every_shipped_method_is_pinned(group):
    shipped = {f"{group}={file.stem}" for file in (CONFIG_FOLDER / group).glob("*.yaml")}
    assert shipped - {"ablation=none"} <= {overrides.split()[0] for overrides in IDS}
