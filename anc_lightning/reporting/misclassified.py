"""Find the slices that a section's methods get wrong most often."""

import numpy as np
import pandas as pd

from anc_lightning.reporting.phrases import is_tuned
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.summary import as_predictions


def misclassified(section: Section) -> pd.DataFrame:
    """Each slice that was ever wrong: the share of times, and its label's mean probability."""
    answers = []
    methods = [own for own in section.methods if not is_tuned(own.method)]
    for own in methods or [section.reference]:
        predictions = as_predictions(own.results, own.pooled)
        labels, probabilities = predictions.labels, predictions.probabilities
        answers.append(
            own.pooled[["slice"]].assign(
                wrong=probabilities.argmax(1) != labels,
                p_label=probabilities[np.arange(len(labels)), labels],
            )
        )
    slices = pd.concat(answers).groupby("slice").mean().query("wrong > 0")
    catalogue = section.reference.results.catalogue[["path", "frame", "patient", "label"]]
    ranked = slices.sort_values(["wrong", "p_label"], ascending=[False, True])
    return ranked.join(catalogue).reset_index()
