"""Tables that set one method's figures side by side: by dataset, by site, and by kind of split."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from anc_lightning.reporting.phrases import (
    dataset_name,
    grouping,
    is_control,
    method_name,
    number,
    resampled,
    signed,
)
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.summary import Summary
from anc_lightning.reporting.table import (
    HEADINGS,
    HEADLINE,
    Table,
    interval_cell,
    mean_cell,
    score_values,
)

_SIDE_BY_SIDE = 3  # sections in one table
_BY_SITE = ("sensitivity", "specificity", *HEADLINE)


def side_by_side(sections: Sequence[Section]) -> Iterator[Table]:
    """Table 8's methods on several datasets or splits, as the paper sets D1 beside D2."""
    filled = [section for section in sections if section.methods]
    for start in range(0, len(filled) if len(filled) > 1 else 0, _SIDE_BY_SIDE):
        shown = filled[start : start + _SIDE_BY_SIDE]
        columns = [_by_common_name(section) for section in shown]
        everyone = [summary for own in columns for summary in own.values()]
        is_last = {name: is_control(s.method) for own in columns for name, s in own.items()}
        names = sorted(is_last, key=is_last.__getitem__)
        rows = [
            [
                name,
                *(
                    mean_cell(own[name].slices, key) if name in own else ""
                    for own in columns
                    for key in ("mcc", "auc")
                ),
            ]
            for name in names
        ]
        codes = {f"Set {start + n}": section.name for n, section in enumerate(shown, 1)}
        header = ["Method", *(f"{code} {key}" for code in codes for key in ("MCC", "AUC"))]
        legend = " ".join(f"{code}: {name}." for code, name in codes.items())
        caption = f"In percent, per slice. {legend} Methods are tested only within a column."
        values = pd.DataFrame(
            own.names | score_values(own.slices, ("mcc", "auc")) for own in everyone
        )
        yield Table("table8-datasets", "8d", "Side by side", header, rows, caption, values)


def _by_common_name(section: Section) -> dict[str, Summary]:
    """Each dataset has its own crop, which must not keep a method's rows apart."""
    named = {method_name(own.method): own for own in section.table8.rows}
    plain = [
        re.sub(r",?crop=\[[\d,]+\]", "", name).replace("[,", "[").replace("[]", "")
        for name in named
    ]
    return dict(zip(plain, named.values(), strict=True)) if len(set(plain)) == len(plain) else named


def site_table(section: Section) -> Iterator[Table]:
    summary = section.reference
    if not summary.sites:
        return
    rows, values = [], []
    for site, scores in summary.sites.items():
        count = len(scores.predictions[0].labels)
        cells = [interval_cell(scores, name) for name in _BY_SITE]
        rows.append([site, str(count), *cells])
        values.append(
            {**summary.names, "site": site, "slices": count, **score_values(scores, _BY_SITE)}
        )
    kind = section.split["kind"]
    how = {
        "site": "Each site was scored by one fit a run, which never saw it.",
        "official": "These are the sites of the test part.",
    }.get(kind, "The models saw every site. protocol.split=site holds out one at a time.")
    luck = resampled(section.dataset) if kind == "site" else section.luck
    yield Table(
        "sites",
        "S",
        f"{method_name(summary.method)} at each site of {section.name}",
        ["Site", "Slices", *(HEADINGS[name] for name in _BY_SITE)],
        rows,
        f"In percent, per slice, with 95% intervals that allow for the luck of {luck}. {how}",
        pd.DataFrame(values),
    )


def leakage(section: Section, sections: Sequence[Section]) -> Iterator[Table]:
    """For a split by patient, how much better the same folds and seed look when dealt by slice."""
    alike = [section.split[key] for key in ("dataset", "folds", "seed")]
    by_slice = {
        own.method["label"]: own
        for other in sections
        if [other.split[key] for key in ("kind", "dataset", "folds", "seed")] == ["slice", *alike]
        for own in other.scored
    }
    shared = [own for own in section.scored if own.method["label"] in by_slice]
    if section.split["kind"] != "patient" or not shared:
        return
    unit, rows, values, sentences = grouping(section.dataset), [], [], []
    for own in shared:
        sound, leaky = own.slices, by_slice[own.method["label"]].slices
        for name in HEADLINE:
            means = {"by_slice": leaky.mean(name), "by_patient": sound.mean(name)}
            test = leaky.against(sound, name)
            gain = signed(test.difference, test.low, test.high)
            method = method_name(own.method)
            rows.append(
                [method, HEADINGS[name], *(number(mean, 1) for mean in means.values()), gain]
            )
            values.append({**own.names, "indicator": name, **means, **test._asdict()})
            if own is section.reference and name == "accuracy" and not leaky.untestable:
                flatters = "flatters" if test.low > 0 else "does not detectably flatter"
                sentences.append(
                    f"Splitting by slice {flatters} {method}: accuracy {gain} points against "
                    f"folds by {unit}."
                )
    yield Table(
        "leakage",
        "L",
        f"What a split by slice adds on {dataset_name(section.dataset)}",
        ["Method", "Indicator", "By slice", f"By {unit}", "Added (95%)"],
        rows,
        f"In percent, over {section.split['folds']} folds. The intervals allow for the luck "
        f"of {section.luck}. Quote the figures by {unit}.",
        pd.DataFrame(values).drop(columns="split"),
        warnings=tuple(sentences),
    )
