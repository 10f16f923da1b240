"""Say in sentences what a section's figures show, and what may make them mislead."""

from anc_lightning.base.errors import first_few
from anc_lightning.evaluation.shortcuts import CONTROLS, is_undecided, shortcut_warning
from anc_lightning.reporting.comparison import verdict
from anc_lightning.reporting.phrases import (
    caveats,
    is_control,
    listed,
    method_name,
    p_is,
    span,
)
from anc_lightning.reporting.section import Section
from anc_lightning.reporting.summary import Summary


def answer(section: Section) -> list[str]:
    """Who leads, who differs from the reference, and whether attention mattered."""
    sentences = []
    # The best of a model's settings was chosen on test folds. Its tuned row was not.
    swept = {m["label"] for own in section.methods for m in own.method.get("tuned_from", [])}
    current = [own for own in section.methods if "replaced_by" not in own.method]
    if ranked := [own for own in current if own.method["label"] not in swept]:
        best = ranked[0]
        score = (
            f"{best.slices.mean('mcc'):z.1f} (95% interval {span(*best.slices.interval('mcc'))})"
        )
        leads = f"the highest MCC of {len(ranked)} methods," if len(ranked) > 1 else "an MCC of"
        sentences.append(f"{method_name(best.method)} has {leads} {score}.")
    tested = _against_reference(section) + ablation_verdicts(section, only_attention=True)
    if tested and not section.reference.slices.untestable:
        tested += _reach_of_tests(section)
    return sentences + tested


def _reach_of_tests(section: Section) -> list[str]:
    folds, runs = section.split["folds"], len(section.reference.slices.runs)
    if section.split["kind"] == "site":
        return [f"On {folds} sites the test can miss even a large difference."] * (folds < 5)
    if folds * runs == 1:
        return [
            "With one fit of each, the tests compare these fitted models, and another seed may "
            "change the verdict: raise protocol.runs."
        ]
    few = f"On {folds * runs} fits of each, the test can miss a moderate difference"
    return [f"{few}: raise protocol.runs."] * (folds * runs < 10)


def _against_reference(section: Section) -> list[str]:
    tests, reference = section.table8.slice_tests, method_name(section.reference.method)
    verdicts = {
        method_name(own.method): verdict(tests.loc[own.method["label"]])
        for own in section.methods
        if own is not section.reference
    }
    untestable = section.reference.slices.untestable
    headings = {
        "better": f"Significantly better than {reference}",
        "worse": f"Significantly worse than {reference}",
        "better in AUC only": f"Better than {reference} in AUC, but not detectably in MCC",
        "worse in AUC only": f"Worse than {reference} in AUC, but not detectably in MCC",
        "no detectable difference": f"No detectable difference from {reference}",
        "not tested": f"Not tested against {reference}, since {untestable}",
    }
    return [
        f"{heading}: {first_few(names, 12)}."
        for outcome, heading in headings.items()
        if (names := [name for name in verdicts if verdicts[name] == outcome])
    ]


def ablation_verdicts(section: Section, only_attention: bool = False) -> list[str]:
    sentences = []
    for own, parent in section.table7.against.items():
        test = section.table7.slice_tests.loc[own.method["label"]]
        is_attention = own.method["ablation"]["name"] == "no_attention"
        if is_control(own.method) or (only_attention and not is_attention):
            continue
        effects = {"better": "did harm", "worse": "helped", "not tested": "was not tested"}
        effects |= {f"{o} in AUC only": f"{effects[o]} in AUC only" for o in ("better", "worse")}
        effect = effects.get(verdict(test), "made no detectable difference")
        name, other = method_name(own.method), method_name(parent.method)
        spread = f"95% interval {span(test.low, test.high)}; adjusted {p_is(test.p_holm)}"
        evidence = f"{test.difference:+z.1f} points of MCC ({test.not_tested or spread})"
        if is_attention:
            sentences.append(f"Attention {effect}: {name} differs from {other} by {evidence}.")
        else:
            sentences.append(f"{name} against {other}: {verdict(test)}, {evidence}.")
    return sentences


def warnings(section: Section) -> list[str]:
    return [
        *section.history,
        *table8_warnings(section),
        *caveats(section.dataset, section.split),
        *(item["text"] for item in section.audit if item["kind"] not in CONTROLS),
        *_gaps(section),
    ]


def table8_warnings(section: Section) -> list[str]:
    on_test = [
        f"{settings[0].method['title']} was tried with {len(settings)} settings that share no "
        "validation slices or no complete run, so the best of those rows is chosen on test folds, "
        "and flatters it. Sweep with one protocol.validation above 0 to get a tuned row."
        for settings in section.untuned
    ]
    shortened = [
        f"{method_name(own.method)} has only the runs that all its settings have: {count} fewer "
        "than the fullest. Finish the others' runs."
        for own in section.methods
        if (count := own.method.get("runs_left_out"))
    ]
    # A control that ran on these folds speaks for itself, unless they are too few to tell.
    ran = {own.method["model"] for own in section.controls if not _is_undecided(own)}
    audited = [item["text"] for item in section.audit if item["kind"] in CONTROLS.keys() - ran]
    replaced = [
        f"{own.method['label']} is out of date, since its features or the way it is trained have "
        f"changed. Quote {own.method['replaced_by']}."
        for own in section.scored
        if "replaced_by" in own.method
    ]
    shortcuts = [*filter(None, map(_shortcut, section.controls)), *audited]
    return [*shortcuts, *replaced, *on_test, *shortened]


def _gaps(section: Section) -> list[str]:
    """What was begun and is not in the tables."""
    absent = listed([method["label"] for method in section.absent])
    return [
        *filter(None, (own.missing() for own in section.summaries)),
        *([f"No fit has finished, or every fit failed: {absent}."] if absent else []),
    ]


def _shortcut(control: Summary) -> str | None:
    scores, classes = control.slices, len(control.results.dataset["classes"])
    figures = (scores.mean("accuracy"), scores.mean("balanced_accuracy"))
    interval = scores.interval("balanced_accuracy")
    return shortcut_warning(method_name(control.method), *figures, interval, classes)


def _is_undecided(control: Summary) -> bool:
    scores, classes = control.slices, len(control.results.dataset["classes"])
    low, _ = scores.interval("balanced_accuracy")
    return is_undecided(scores.mean("balanced_accuracy"), low, classes)
