"""Mark the slices that a model has seen, or whose patients it has."""

import pandas as pd

from anc_lightning.data.spelling import fold
from anc_lightning.inference.saved import SavedModel

SLICE, PATIENT = "trained on", "patient trained on"


def seen_marks(slices: pd.DataFrame, model: SavedModel, trust_ids: bool) -> pd.Series:
    """`SLICE`, `PATIENT` or nothing for each row. `trust_ids`: one id is one person everywhere."""
    trained = frozenset().union(*(member.trained_on for member in model.members))
    is_trained = slices.digest.isin(trained)
    is_known = is_trained | slices.digest.isin(model.patients.slices if model.patients else ())
    # Whatever they are called now, a known slice gives away its patient and its scan.
    shows = is_known & ~slices.is_blank
    for column in ("patient", "person", "scan"):
        is_known |= slices[column].isin(set(slices[column][shows]) - {""})
    if model.patients and trust_ids:
        for column in ("patient", "person"):
            is_known |= slices[column].map(fold).isin(model.patients.ids)
    return pd.Series("", slices.index).mask(is_known, PATIENT).mask(is_trained, SLICE)


def unchecked_patients(slices: pd.DataFrame, model: SavedModel) -> str | None:
    """Why other slices of training patients may have gone unmarked."""
    if not model.patients:
        cause = "An export holds no patient ids, so it cannot check patients"
    elif not model.patients.are_all_known:
        cause = "Some training slices have no patient id, so patients cannot all be checked"
    elif (slices.patient[slices.seen == ""] == "").any():
        cause = "Some inputs have no patient id, so their patients cannot be checked"
    else:
        return None
    return f"{cause}: other slices of a training patient would count as new."
