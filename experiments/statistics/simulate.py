"""Measure false alarms, coverage and power on simulated studies, and write results.csv.

Two methods are ridge classifiers, each on features of its own. They are equally good unless a cell
gives the second less signal. Everything after their predictions is the product's own code.
"""

import argparse
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from scipy.special import expit

from anc_lightning.evaluation.confusion import Values, from_confusion
from anc_lightning.evaluation.scores import Predictions, estimate, patients_of_each_class
from anc_lightning.evaluation.significance import why_untestable
from anc_lightning.evaluation.uncertainty import ALPHA, Numbers

SLICES, FEATURES = 4, 8  # of a patient, and of a method


@dataclass(frozen=True)
class Cell:
    patients: int
    folds: int  # or sites
    signal: float = 0.0  # the distance between the classes. A slice's SD is 1
    positive: float = 0.5
    runs: int = 1
    instability: float = 0.0  # the noise of a fit's weights, as a share of their length
    sites: str = ""  # "mixed", or "one class": some sites then have only one
    site_shift: float = 0.0  # the SD of what a site adds to a feature, drawn anew in each study
    handicap: float = 0.0  # the share of the signal that the second method lacks


CELLS = [
    *(Cell(n, folds, signal) for n, folds in [(40, 3), (40, 10), (100, 5)] for signal in (0, 1.5)),
    Cell(400, 10),
    Cell(400, 3, 1.5),
    Cell(40, 5, 4),  # nearly no mistakes
    Cell(40, 2, 1.5),
    *(Cell(n, folds, s, 0.05) for n, folds in [(60, 3), (200, 5), (400, 10)] for s in (0, 2)),
    *(Cell(n, folds, s, runs=10) for n, folds in [(40, 3), (100, 10)] for s in (0, 1.5)),
    Cell(200, 5, 2, 0.05, runs=10),
    Cell(400, 3, 2, instability=1),
    Cell(400, 3, 2, instability=0.3),
    Cell(100, 10, 2, instability=1),
    Cell(200, 5, 2, 0.05, instability=1),
    Cell(100, 3, 2, runs=10, instability=1),
    Cell(100, 2, sites="mixed"),
    Cell(100, 2, 1.5, runs=10, sites="mixed"),
    Cell(100, 2, 2, runs=10, instability=1, sites="mixed"),
    Cell(400, 2, 2, instability=1, sites="mixed"),
    Cell(200, 2, 1.5, sites="mixed", site_shift=0.3),
    Cell(200, 3, 1.5, sites="mixed", site_shift=0.3),
    Cell(120, 3, 1.5, sites="one class"),
    Cell(120, 4, runs=10, instability=0.3, sites="one class"),
    Cell(200, 5, 1.5, sites="one class", site_shift=0.3),
    Cell(72, 3, 2, handicap=0.55),
    Cell(72, 3, 2, handicap=1),
    Cell(100, 10, 2, runs=10, instability=0.5, handicap=0.4),
]


def _deal(cell: Cell, labels: Numbers, rng: np.random.Generator) -> Numbers:
    """Each patient's fold, stratified. The first site may lack the sick, and the last the well."""
    order = np.lexsort([rng.random(len(labels)), labels])
    folds = np.empty_like(labels)
    folds[order] = np.arange(len(labels)) % cell.folds
    if cell.sites == "one class":
        folds[(folds == 0) & (labels == 1)] = 1
        folds[(folds == cell.folds - 1) & (labels == 0) & (cell.folds > 3)] = 1
    return folds


def _held_out(
    cell: Cell, features: Values, labels: Numbers, folds: Numbers, rng: np.random.Generator
) -> Values:
    """Each slice's probability of being positive, from the fit that held it out."""
    inputs, scores = np.column_stack([features, np.ones(len(labels))]), np.empty(len(labels))
    for fold in range(cell.folds):
        x, y = inputs[folds != fold], labels[folds != fold]
        weighted = x.T / np.bincount(y)[y]
        weights = np.linalg.solve(weighted @ x + 0.1 * np.eye(FEATURES + 1), weighted @ (2 * y - 1))
        noise = cell.instability * rng.exponential() * np.linalg.norm(weights)
        weights += noise * rng.standard_normal(len(weights)) / np.sqrt(FEATURES) * 2
        scores[folds == fold] = inputs[folds == fold] @ weights
    return expit(4 * scores)


def draw_study(cell: Cell, seed: list[int]) -> tuple[Numbers, list[Numbers], Values]:
    """Each patient's label, each run's folds, and probabilities (method, run, patient, slice)."""
    rng = np.random.default_rng(seed)
    labels = (np.arange(cell.patients) < round(cell.positive * cell.patients)).astype(np.int64)
    folds = [_deal(cell, labels, rng) for _ in range(cell.runs)]
    folds = folds[:1] * cell.runs if cell.sites else folds
    methods = []
    for signal in (cell.signal, cell.signal * (1 - cell.handicap)):
        patients = rng.normal(0, 0.5**0.5, (cell.patients, FEATURES))
        patients += rng.normal(0, cell.site_shift, (cell.folds, FEATURES))[folds[0]]
        patients[:, 0] += signal * (labels - 0.5)
        slices = patients.repeat(SLICES, 0)
        slices += rng.normal(0, 0.5**0.5, slices.shape)
        repeated = labels.repeat(SLICES)
        methods.append([_held_out(cell, slices, repeated, f.repeat(SLICES), rng) for f in folds])
    return labels, folds, np.reshape(methods, (2, cell.runs, cell.patients, SLICES))


def nadeau_bengio(methods: list[list[Predictions]], folds: list[Numbers]) -> float:
    """The peer: the p-value of their corrected resampled t-test, on each fold's MCC."""
    count = folds[0].max() + 1
    confusion = np.zeros((2, len(folds), count, 2, 2))
    for method, runs in zip(confusion, methods, strict=True):
        for cells, run, own in zip(method, runs, folds, strict=True):
            np.add.at(cells, (own, run.labels, run.probabilities.argmax(1)), 1)
    differences = np.subtract(*from_confusion(confusion, 1)["mcc"]).ravel()
    error = np.sqrt((1 / len(differences) + 1 / (count - 1)) * differences.var(ddof=1))
    return float(2 * stats.t.sf(abs(differences.mean()) / max(error, 1e-12), len(differences) - 1))


def judge_study(cell: Cell, seed: list[int]) -> list[dict[str, str | float]]:
    """A row for each unit and indicator."""
    labels, patient_folds, probabilities = draw_study(cell, seed)
    rows = []
    for unit, values in [("slice", probabilities), ("patient", probabilities.mean(3)[..., None])]:
        groups = np.arange(cell.patients).repeat(values.shape[3])
        folds = [own[groups] for own in patient_folds]
        methods = [
            [Predictions(labels[groups], np.c_[1 - p.ravel(), p.ravel()], 1) for p in runs]
            for runs in values
        ]
        first, second = (estimate(runs, groups, folds) for runs in methods)
        tested = not why_untestable(first["auc"], patients_of_each_class(methods[0][0], groups))
        for name in ("mcc", "auc"):
            low, high = first[name].interval()
            p = first[name].against(second[name]).p if tested else np.nan
            peer = nadeau_bengio(methods, folds) if name == "mcc" else np.nan
            scores = {"score": first[name].mean, "other": second[name].mean}
            found = {"low": low, "high": high, "p": p, "peer": peer}
            rows.append({"unit": unit, "indicator": name} | scores | found)
    return rows


def simulate(cell: Cell, studies: int, seed: int) -> pd.DataFrame:
    """In percent, by unit and indicator. The expected score is the mean of all the studies'."""
    drawn = (judge_study(cell, [seed, CELLS.index(cell), number]) for number in range(studies))
    table = pd.DataFrame([row for rows in drawn for row in rows])
    keys = [table.unit, table.indicator]
    expected = table.score.groupby(keys).transform("mean")
    shares = {
        "expected": table.score,
        "difference": table.score - table.other,
        "coverage": (table.low <= expected) & (expected <= table.high),
        "width": table.high - table.low,
        "tested": table.p.notna(),
        "rejected": table.p < ALPHA,
        "nadeau_bengio": (table.peer < ALPHA).where(table.peer.notna()).astype(float),
    }
    summary = (100 * pd.DataFrame(shares).groupby(keys).mean()).round(1).reset_index()
    return pd.DataFrame(asdict(cell) | {"studies": studies}, summary.index).join(summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results.csv"))
    given = parser.parse_args()
    tables = Parallel(-1)(delayed(simulate)(cell, given.studies, given.seed) for cell in CELLS)
    pd.concat(tables).to_csv(given.out, index=False)


if __name__ == "__main__":
    main()
