"""Mark the slices that a model has seen, or whose patients it has."""

from pathlib import PurePosixPath

import pandas as pd

from anc_lightning.inference.saved import SavedModel, patient_key

SLICE, PATIENT, VALIDATION = "trained on", "patient trained on", "validated on"


def seen_marks(slices: pd.DataFrame, model: SavedModel, trust_ids: bool) -> pd.Series:
    """A mark or nothing for each row. `trust_ids`: one id is one person everywhere."""
    digests = _original_digests(slices, model)
    is_trained = digests.isin([own for member in model.members for own in member.trained_on])
    validated = digests.isin([own for member in model.members for own in member.validated_on])
    is_known = is_trained | digests.isin(model.patients.slices if model.patients else ())
    # In a series or volume, a near match is likelier the next thin slice, or another kernel's.
    is_trained &= slices.is_picture | (digests == slices.digest)
    # Whatever they are called now, a known slice gives away its patient and its scan.
    shows = is_known & ~slices.is_blank
    for column in ("patient", "person", "scan"):
        is_known |= slices[column].isin(set(slices[column][shows]) - {""})
    if model.patients and trust_ids:
        rows = zip(slices.given_patient, slices.given_person, slices.path, strict=True)
        is_known |= pd.Series([bool(_keys(*row) & model.patients.ids) for row in rows])
    marks = pd.Series("", slices.index).mask(validated, VALIDATION)
    return marks.mask(is_known, PATIENT).mask(is_trained, SLICE)


def _original_digests(slices: pd.DataFrame, model: SavedModel) -> pd.Series:
    """Each slice's own digest or, if it is a copy of one of the model's slices, that one's."""
    digests = slices.digest.copy()
    if model.hashes:
        known = [digest.tobytes().hex() for digest in model.hashes.digests]
        new = slices[~digests.isin(known) & slices.hash.map(bool)]
        originals = pd.Series(model.hashes.originals(new.hash.tolist()), new.index, str)
        digests.update(originals[originals != ""])
    return digests


def _keys(patient: str, person: str, path: str) -> set[str]:
    """A lone patient's folder cannot be told from any other, so each on the way is tried."""
    names = [patient] if patient else PurePosixPath(path).parts[:-1]
    return set(map(patient_key, [person, *names]))


def unchecked_copies(model: SavedModel) -> str | None:
    if model.hashes:
        return None
    way_out = "Run train on it again" if model.patients else "Export it again"
    return (
        f"{model.source} holds no hashes of its slices, so it cannot check for copies: a training "
        f"slice that was resized or saved as JPEG would count as new. {way_out}."
    )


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
