"""Choose among a swept model's settings without looking at a test fold."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from anc_lightning.base.files import digest
from anc_lightning.evaluation.confusion import from_confusion
from anc_lightning.reporting.phrases import is_control
from anc_lightning.reporting.summary import as_predictions
from anc_lightning.study.labels import Record, unique
from anc_lightning.study.results import Results, read_predictions
from anc_lightning.study.store import Study


def swept_models(results: Sequence[Results]) -> list[list[Results]]:
    """The unablated methods of each model that has several, all on one split."""
    by_model = defaultdict(list)
    for own in results:
        if own.complete_runs and not own.method["ablation"] and not is_control(own.method):
            settings = own.method["settings"]  # old code and new are not two settings
            by_model[own.method["model"], settings["code"], settings["revision"]].append(own)
    groups = (group for settings in by_model.values() for group in _by_features(settings))
    return [settings for settings in groups if len(settings) > 1]


def _by_features(results: list[Results]) -> list[list[Results]]:
    """If a user's function gave two answers to one input, only equal values are pooled."""
    inputs, answers, by_values = set(), set(), defaultdict(list)
    for own in results:
        settings = own.method["settings"]
        given = digest([settings["model"].get("features"), settings["size"], settings["crop"]])
        values = settings.get("values", {}).get("digest")
        inputs.add(given)
        answers.add((given, values))
        by_values[values].append(own)
    return list(by_values.values()) if len(answers) > len(inputs) else [results]


def tuned(study: Study, settings: Sequence[Results], taken: Collection[str]) -> Results | None:
    """For each fold, the predictions of the setting with the highest validation MCC.

    The lower Brier score breaks a tie. None if the settings were not validated on the same slices.
    """
    first = settings[0]
    runs = set.intersection(*(set(own.complete_runs) for own in settings))
    fits = [{key: fit for key, fit in own.records.items() if key.run in runs} for own in settings]
    shares = {own.method["settings"]["validation"] for own in settings}
    if not runs or len(shares) > 1 or not all(fit["validation"] for fit in fits[0].values()):
        return None

    merits = []
    for number, own in enumerate(fits):
        rows = read_predictions(study, own, "validation")
        errors = pd.Series(as_predictions(first, rows).squared_errors)
        brier = errors.groupby([rows.run, rows.fold]).mean()
        mcc = np.round(_mcc_by_fold(first, rows), 12)  # equal values must tie
        merits.append(pd.DataFrame({"loss": -mcc, "brier": brier, "setting": number}))
    ranked = pd.concat(merits).sort_values(["loss", "brier", "setting"])
    chosen = ranked.groupby(["run", "fold"]).setting.first()

    predictions = pd.concat(
        own.predictions.join(chosen[chosen == number], on=["run", "fold"], how="inner").assign(
            setting=own.method["label"]
        )
        for number, own in enumerate(settings)
    )
    method: Record = first.method | {
        "label": unique(f"{first.method['model']}[tuned]", taken),
        "runs_left_out": max(len(own.complete_runs) for own in settings) - len(runs),
        "tuned_from": [own.method for own in settings],
    }
    return replace(
        first,
        method_id=method["label"],
        method=method,
        predictions=predictions.reset_index(drop=True),
        records=fits[0],
    )


def _mcc_by_fold(results: Results, rows: pd.DataFrame) -> pd.Series:
    predictions, folds = as_predictions(results, rows), rows.groupby(["run", "fold"])
    counts = np.zeros((folds.ngroups, *[predictions.probabilities.shape[1]] * 2))
    np.add.at(counts, (folds.ngroup(), predictions.labels, predictions.probabilities.argmax(1)), 1)
    return pd.Series(from_confusion(counts, None)["mcc"], folds.size().index)
