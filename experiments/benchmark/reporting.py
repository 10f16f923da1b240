"""Time the wavelet methods' fits, and the report of a study of 2,000 fits. Prints CSV.

Both go through the real commands, on a phantom of 746 slices. The 2,000 fits are 20 settings of
RBFNN in 10 runs of 10 folds, so that the report also makes a tuned row.
"""

import json
import tempfile
from pathlib import Path
from statistics import median

from experiments.benchmark.harness import anc

DATA = ["dataset.patients=373", "dataset.slices=2", "protocol.folds=10", "protocol.size=256"]
QUIET = ["logger.mode=disabled", "report.page=false"]
WAVELETS = ["elm_ba", "rbfnn", "we_bbo", "wre"]


def main() -> None:
    print("what,seconds")
    with tempfile.TemporaryDirectory() as scratch:
        sweep = ["train", "-m", *DATA, *QUIET, f"cache={scratch}/cache"]
        anc(*sweep, f"model={','.join(WAVELETS)}", f"study={scratch}/wavelets")
        for model in WAVELETS:
            fits = Path(scratch).glob(f"wavelets/fits/*/{model}-*/*/fit.json")
            seconds = median(json.loads(fit.read_text())["seconds"] for fit in fits)
            print(f"one fit of {model},{seconds:.2f}")
        many = ["model=rbfnn", "model.estimator.centres=range(2,22)", "protocol.runs=10"]
        anc(*sweep, *many, "trainer.keep_weights=none", f"study={scratch}/many")
        seconds = median(anc("report", f"{scratch}/many").seconds for _ in range(3))
        print(f"report of 2000 fits,{seconds:.1f}")


if __name__ == "__main__":
    main()
