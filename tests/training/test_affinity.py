import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import torch

from anc_lightning.training.module import SliceClassifier

pytestmark = pytest.mark.skipif(
    len(getattr(os, "sched_getaffinity", lambda _: [])(0)) < 2, reason="needs two cores on Linux"
)


def shares():
    found = {}
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            found[int(task.name)] = os.sched_getaffinity(int(task.name))
    return found


@pytest.mark.parametrize("fails", [False, True])
def test_two_threads_train_on_different_cores_and_get_all_of_them_back(train, monkeypatch, fails):
    allowed, during, step = os.sched_getaffinity(0), {}, SliceClassifier.training_step

    def watch(self, batch):
        during.update({task: cores for task, cores in shares().items() if cores != allowed})
        return None.loss if fails else step(self, batch)

    monkeypatch.setattr(SliceClassifier, "training_step", watch)
    try:
        train("trainer.threads=2", status=int(fails))
    finally:
        torch.set_num_threads(1)
    main = during.pop(threading.get_native_id())
    assert list(during.values()) == [allowed - main]
    assert all(cores == allowed for cores in shares().values())
