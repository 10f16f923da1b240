"""Count who and what a dataset holds, by class and site."""

from typing import Any

import pandas as pd

from anc_lightning.data.dataset import Dataset


def cohort(dataset: Dataset) -> list[dict[str, Any]]:
    """A row for each class at each site. What was left out may have neither."""
    taken = dict(list(dataset.catalogue.groupby(["label", "site"])))
    excluded = dataset.choices[~dataset.choices.taken].groupby(["label", "site"]).size().to_dict()
    return [
        {"label": label, "site": site}
        | _describe(taken.get((label, site), dataset.catalogue[:0]))
        | {"exclusions": excluded.get((label, site), 0)}
        for label, site in sorted(taken | excluded, key=lambda pair: (not pair[0], pair))
    ]


def _describe(slices: pd.DataFrame) -> dict[str, Any]:
    return {
        "patients": len(_counts(slices.patient)),
        "groups": slices.group.nunique(),
        "scans": len(_counts(slices.scan)),
        "slices": len(slices),
        "sizes": _counts(slices.width + " x " + slices.height),
        "formats": _counts(slices.format + " " + slices["mode"]),
        "scanners": _counts(slices.scanner),
    }


def _counts(values: pd.Series) -> dict[str, int]:
    """Commonest first. An empty value is unknown."""
    return values[values != ""].value_counts().to_dict()
