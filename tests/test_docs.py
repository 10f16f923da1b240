import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "result", "shape"),
    [
        ("data.md", "masks", (4, 256, 256)),
        ("data.md", "views", (542, 256, 256)),
        ("method.md", "logits", (4, 2)),
    ],
)
def test_python_examples_give_what_they_say(page, result, shape):
    Image.fromarray(np.eye(40, dtype=np.uint8)).save("slice.png")
    (example,) = (block for block in blocks(page, "python") if result in block)
    names = {}
    exec(example, names)
    assert names[result].shape == shape


def test_a_pipeline_of_ones_own_runs_from_its_folder(train):
    Path("my-conf/augmentation").mkdir(parents=True)
    Path("my-conf/augmentation/blur.yaml").write_text(*blocks("sweeps.md", "yaml"))
    assert "anc[augmentation=blur]" in train("--config-dir", "my-conf", "augmentation=blur").out
