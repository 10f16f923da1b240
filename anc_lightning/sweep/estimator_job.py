"""Fit an estimator to a fold's features, and leave it saved."""

import numpy as np

from anc_lightning.base.errors import UserError, first_line
from anc_lightning.data.typical import fit_typical
from anc_lightning.study.learnt import write_estimator, write_typical
from anc_lightning.sweep.features import features_for
from anc_lightning.sweep.fold import Fold, Outputs, Probabilities
from anc_lightning.sweep.parts import make_estimator
from anc_lightning.training.estimator import fit_estimator, predict


def run(fold: Fold, outputs: Outputs) -> Probabilities:
    settings, rows = fold.settings, fold.rows
    features = features_for(settings, fold.dataset)
    np.random.seed(fold.seed)  # for an estimator that has no random_state
    estimator, train = make_estimator(settings), rows.train
    fitted = fit_estimator(
        estimator,
        features[train],
        fold.labels[train],
        fold.units[train],
        fold.seed,
        not settings.model.raw_features,
    )

    scored = np.concatenate([rows.validation, rows.test])
    probabilities = predict(fitted, features[scored])
    is_shaped = probabilities.shape == (len(scored), len(fold.dataset.classes))
    if not (is_shaped and (probabilities >= 0).all() and np.allclose(probabilities.sum(1), 1)):
        raise UserError(
            f"predict_proba of {settings.model.label} must give each slice a probability for "
            "each class, and they must add up to 1. Check model.estimator and its features."
        )
    if fold.fit.keeps_weights and not settings.model.control:
        write_typical(outputs.folder, fit_typical(fold.dataset.pixels, train, fold.units))
        try:
            write_estimator(outputs.folder, fitted)
        except TypeError as error:
            raise UserError(
                f"{settings.model.label} cannot be saved without pickle ({first_line(error)}). "
                "Add trainer.keep_weights=none."
            ) from error
    validated, held_out = np.split(probabilities, [len(rows.validation)])
    return validated, held_out
