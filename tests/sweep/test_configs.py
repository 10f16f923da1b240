import hydra
import numpy as np
import pytest
from scipy import ndimage

from anc_lightning.data.views import Views
from anc_lightning.sweep.command_line import CONFIG_FOLDER
from anc_lightning.sweep.parts import make_augmentation
from anc_lightning.sweep.settings import read_settings


def compose(*overrides):
    with hydra.initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        return read_settings(hydra.compose("train", list(overrides)))


def test_real_data_defaults_to_the_papers_protocol_and_the_phantom_to_demo():
    real = compose("dataset=ucsd", "dataset.path=scans")
    protocol = real.protocol
    assert (protocol.runs, protocol.folds, protocol.epochs, protocol.size) == (10, 10, 542, 256)
    assert (real.study, compose().study) == ("runs/ucsd-paper", "runs/phantom-demo")
    assert compose().logger.mode == "offline"


def test_the_kornia_preset_is_what_expand_uses():
    preset = vars(make_augmentation(compose()))
    assert preset | {"operations": tuple(preset["operations"])} == vars(Views())
    assert len(make_augmentation(compose("ablation=14_way"))) == 2 * 7 * 30 + 2


def test_the_albumentations_preset_has_the_same_strengths():
    pipeline = make_augmentation(compose("augmentation=albumentations"))
    operations = pipeline.transforms[1].transforms
    pipeline.set_random_seed(0)

    def draws(number, image):
        return np.array(
            [operations[number](image=image, force_apply=True)["image"] for _ in range(200)]
        )

    grey = np.full((64, 64), 128, np.uint8)
    assert (draws(0, grey) / 255).var() == pytest.approx(0.01, rel=0.05)
    assert (draws(1, grey) != 128).mean() == pytest.approx(0.05, rel=0.05)
    assert (draws(2, grey)[0] / 128).var() == pytest.approx(0.05, rel=0.08)
    gamma = np.log(draws(6, grey)[:, 0, 0] / 255) / np.log(128 / 255)
    assert (gamma.min(), gamma.max()) == pytest.approx((0.4, 1.6), abs=0.05)

    dot = np.zeros((256, 256), np.uint8)
    dot[186:190, 186:190] = 255  # 60 pixels from the centre, both ways
    turned = 60 * (1 - np.cos(np.pi / 6) + np.sin(np.pi / 6))
    for number, furthest in {
        3: (0, 9),
        4: (9, 0),
        5: (turned,) * 2,
        7: (20, 20),
        8: (18, 18),
    }.items():
        moved = np.array([ndimage.center_of_mass(view) for view in draws(number, dot)]) - 187.5
        assert np.abs(moved).max(0) == pytest.approx(furthest, abs=1), number


def test_anc_plus_has_its_own_size_and_epochs_unless_the_user_sets_them():
    def own(*overrides):
        protocol = compose("model=anc_plus", *overrides).protocol
        return protocol.size, protocol.epochs, protocol.folds

    size, epochs, folds = own("dataset=ucsd")
    assert epochs < 542
    assert folds == 10
    assert own("dataset=ucsd", "protocol=quick") == own("protocol=quick") == (size, epochs, 5)
    assert own("protocol=quick", "protocol.size=96") == (96, epochs, 5)
    assert own() == (64, 12, 3)
