"""Cross-validate the controls, and find which piece of metadata gives the label away."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anc_lightning.data.dataset import METADATA, Dataset
from anc_lightning.data.folds import Split, assign_folds
from anc_lightning.evaluation.scores import Predictions, estimate
from anc_lightning.evaluation.shortcuts import is_shortcut, is_undecided
from anc_lightning.models import controls

_FOLDS, _TREES = 5, 100
_MOST_SLICES = 3000  # enough to place a control within a point or two


def run_controls(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """Each control's figures, in percent. Empty if a class has too few groups to hold one out."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    sample = _sample(dataset)
    count = min(_FOLDS, sample.catalogue.groupby("label").group.nunique().min())
    if count < 2:
        return {}
    folds = assign_folds(sample.catalogue, Split("patient", count, 0), 0)
    forest = RandomForestClassifier(_TREES, class_weight="balanced", random_state=0)
    results = {
        f"control_{features.__name__}": _score(forest, features(sample), sample, folds)
        for features in (controls.metadata, controls.histogram, controls.border)
    }
    # A few large leaves, so that a field counts only for a broad difference between the classes.
    tree = DecisionTreeClassifier(max_leaf_nodes=16, class_weight="balanced", random_state=0)
    fields = {
        field: _score(tree, controls.metadata(sample, [field]), sample, folds)
        for field in METADATA
        if sample.catalogue[field].nunique() > 1
    }
    results["control_metadata"]["fields"] = {
        field: score["balanced_accuracy"] for field, score in fields.items() if score["shortcut"]
    }
    return results


def _sample(dataset: Dataset) -> Dataset:
    """Rows are in the order of their digests, so the first of each class are a random sample."""
    catalogue = dataset.catalogue
    if len(catalogue) <= _MOST_SLICES:
        return dataset
    kept = (catalogue.groupby("label").cumcount() < _MOST_SLICES // len(dataset.classes)).to_numpy()
    return replace(
        dataset,
        catalogue=catalogue[kept].reset_index(drop=True),
        pixels=dataset.pixels[kept],
        signatures=dataset.signatures[kept],
        augmented=dataset.augmented[kept],
    )


def _score(
    estimator: Any, features: NDArray[np.float64], dataset: Dataset, folds: NDArray[np.int64]
) -> dict[str, Any]:
    # Not cross_val_predict, which warns where patients of two labels leave a fold without a class.
    probabilities = np.zeros((len(features), len(dataset.classes)))
    for fold in np.unique(folds):
        held_out = folds == fold
        estimator.fit(features[~held_out], dataset.labels[~held_out])
        cells = np.ix_(held_out, estimator.classes_)
        probabilities[cells] = estimator.predict_proba(features[held_out])
    predictions = Predictions(dataset.labels, probabilities, dataset.positive_index)
    scores = estimate([predictions], dataset.catalogue.group.to_numpy(), [folds])
    balanced = 100 * scores["balanced_accuracy"].mean
    low, high = (100 * end for end in scores["balanced_accuracy"].interval())
    return {
        "accuracy": 100 * scores["accuracy"].mean,
        "balanced_accuracy": balanced,
        "low": low,
        "high": high,
        "shortcut": is_shortcut(balanced, low, len(dataset.classes)),
        "undecided": is_undecided(balanced, low, len(dataset.classes)),
    }
