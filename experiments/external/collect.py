"""Join the tables of predict's results in RESULTS/MODEL/INPUT. Usage: collect.py RESULTS FOLDER"""

import sys
from pathlib import Path

import pandas as pd


def joined(results: Path, name: str) -> pd.DataFrame:
    tables = {file.parts[-3:-1]: pd.read_csv(file) for file in sorted(results.glob(f"*/*/{name}"))}
    return pd.concat(tables, names=["model", "input", "row"]).droplevel("row")


def main() -> None:
    results, folder = map(Path, sys.argv[1:])
    for name in ("summary.csv", "explanations.csv"):
        joined(results, name).to_csv(folder / name)
    slices = joined(results, "predictions.csv").assign(covid=lambda own: own.predicted == "COVID")
    slices.groupby(["model", "input"]).agg(
        slices=("path", "size"), unlike=("unlike", "count"), predicted_covid=("covid", "sum")
    ).to_csv(folder / "counts.csv")


if __name__ == "__main__":
    main()
