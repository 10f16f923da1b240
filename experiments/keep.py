"""Copy a study's small tables and its plots without slices into a folder, with its fits' times."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd

from anc_lightning.study.store import Study

KEPT = [
    *["summary.csv", "comparisons.csv", "leakage.csv", "explanations.csv"],
    *["fig13-ablation.png", "fig14-methods.png"],
]


def times(study: Study) -> pd.DataFrame:
    rows = []
    for split, about in study.splits.items():
        for method, own in study.methods.items():
            for key in study.fits(split, method):
                fit = json.loads((study.fit_folder(key) / "fit.json").read_bytes())
                if (curves := study.fit_folder(key) / "curves.csv").exists():
                    # A resumed fit records only its last attempt, but all its epochs.
                    fit["seconds"] = max(fit["seconds"], pd.read_csv(curves).seconds.sum())
                names = {"split": about["label"], "method": own["label"], **fit["hardware"]}
                rows.append(names | {"minutes": fit["seconds"] / 60})
    table = pd.DataFrame(rows)
    return table.groupby(list(table.columns[:-1])).minutes.agg(fits="size", minutes="sum").round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    subprocess.run(["anc", "report", given.study, "--share"], check=True)
    given.folder.mkdir(exist_ok=True)
    for name in KEPT:
        if (file := given.study / "report" / name).exists():
            shutil.copy(file, given.folder)
    times(Study(given.study)).to_csv(given.folder / "times.csv")


if __name__ == "__main__":
    main()
