"""The train command, with a stopwatch on the arithmetic of its steps, whose time it prints last.

The rest of an epoch is the framework's: Lightning, callbacks, metrics, heatmaps and W&B.
"""

import sys
import time
from functools import wraps
from typing import Any

import torch

from anc_lightning import train
from anc_lightning.training.datamodule import SliceDataModule
from anc_lightning.training.module import SliceClassifier

seconds, epoch = 0.0, 0


def time_calls(owner: Any, name: str) -> None:
    function = getattr(owner, name)

    @wraps(function)
    def timed(*arguments: Any, **keywords: Any) -> Any:
        global seconds, epoch
        epoch = arguments[1] if name == "training_batch" else epoch
        started = time.perf_counter()
        result = function(*arguments, **keywords)
        seconds += (time.perf_counter() - started) * (epoch > 0)  # the first is the warm-up
        return result

    setattr(owner, name, timed)


if __name__ == "__main__":
    time_calls(SliceDataModule, "training_batch")
    time_calls(SliceClassifier, "training_step")
    time_calls(SliceClassifier, "validation_step")
    time_calls(torch.autograd, "backward")
    time_calls(sys.modules["torch.optim.adam"], "adam")
    train.main()
    print(seconds)
