"""Everything that a study has on one split of one dataset. Only these methods are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from anc_lightning.base.errors import UserError, did_you_mean
from anc_lightning.reporting.comparison import Comparison
from anc_lightning.reporting.phrases import dataset_name, is_control, resampled, split_name
from anc_lightning.reporting.summary import Summary
from anc_lightning.reporting.tuning import swept_models, tuned
from anc_lightning.study.labels import Record
from anc_lightning.study.results import Results, read_results
from anc_lightning.study.store import Study
from anc_lightning.study.versions import Versions


@dataclass(frozen=True, eq=False)
class Section:
    split_id: str
    dataset: Record
    split: Record
    summaries: list[Summary]  # in the order first stored, then the tuned rows
    untuned: list[list[Results]]  # the settings of each swept model that has no tuned row
    absent: list[Record]  # methods that a sweep began, and that have no fit
    against: str | None
    audit: list[Record]  # the warnings of the dataset's audit
    history: list[str]  # sentences on the other versions of its dataset

    @property
    def name(self) -> str:
        return f"{dataset_name(self.dataset)}, {split_name(self.dataset, self.split)}"

    @property
    def luck(self) -> str:
        """What the intervals and tests allow for."""
        patients = resampled(self.dataset)
        if self.split["folds"] > 1:
            return f"{patients} and {'sites' if self.split['kind'] == 'site' else 'folds'}"
        return f"{patients} and, given several runs, seeds"

    @cached_property
    def scored(self) -> list[Summary]:
        return [own for own in self.summaries if own.results.complete_runs]

    @cached_property
    def methods(self) -> list[Summary]:
        """The unablated methods, by falling MCC."""
        own = [s for s in self.scored if not s.method["ablation"] and not is_control(s.method)]
        return sorted(own, key=lambda summary: -summary.slices.mean("mcc"))

    @cached_property
    def controls(self) -> list[Summary]:
        return [s for s in self.scored if is_control(s.method) and not s.method["ablation"]]

    @cached_property
    def reference(self) -> Summary:
        """The method that the user named, or else ANC, or else the first: never the best."""

        def precedence(summary: Summary) -> tuple[bool, ...]:
            method = summary.method
            return (
                method["label"] == self.against,
                "replaced_by" not in method,
                not is_control(method),
                not method["ablation"],
                method["label"] == "anc",
                method["model"] == "anc",
            )

        return max(self.scored, key=precedence)

    @cached_property
    def table8(self) -> Comparison:
        rows = [*self.methods, *self.controls]
        return Comparison(8, rows, {s: self.reference for s in rows if s is not self.reference})

    @cached_property
    def table7(self) -> Comparison:
        """Each ablation follows its parent."""
        by_id = {own.results.method_id: own for own in self.scored}
        ablations = [own for own in self.scored if own.method["ablation"]]
        rows: list[Summary] = []
        for parent in dict.fromkeys(own.method["parent"] for own in ablations):
            rows += [by_id[parent]] if parent in by_id else []
            rows += [own for own in ablations if own.method["parent"] == parent]
        parents = {s: by_id[s.method["parent"]] for s in ablations if s.method["parent"] in by_id}
        return Comparison(7, rows, parents)


def read_sections(study: Study, against: str | None) -> list[Section]:
    """Those that a later command has put out of date come last."""
    versions = Versions(study)
    stored = sorted(read_results(study), key=lambda own: versions.rank(own.split))
    sections = [
        _section(study, list(results), against, versions)
        for _, results in groupby(stored, lambda own: own.split_id)
    ]
    if not sections:
        raise UserError(f"{study.folder} holds no finished fit yet. Run train on it first.")
    labels = dict.fromkeys(own.method["label"] for section in sections for own in section.scored)
    if against is not None and against not in labels:
        raise UserError(
            f"--against {against}: the study has no complete run of it. "
            f"{did_you_mean(against, labels)}"
        )
    return sections


def _section(
    study: Study, results: Sequence[Results], against: str | None, versions: Versions
) -> Section:
    newer = versions.successors(results[0].split_id)
    results = [
        replace(own, method=own.method | {"replaced_by": newer[own.method_id]})
        if own.method_id in newer
        else own
        for own in results
    ]
    first, rows, untuned = results[0], list(results), []
    for settings in swept_models(results):
        if row := tuned(study, settings, [own.method["label"] for own in rows]):
            rows.append(row)
        else:
            untuned.append(settings)
    begun = {m for sweep in study.sweeps for s, m in sweep["methods"] if s == first.split_id}
    begun -= {own.method_id for own in results}
    absent = [method for key, method in study.methods.items() if key in begun]
    summaries = list(map(Summary, rows))
    audit = study.audit(first.split["dataset"])["warnings"]
    facts = (first.split_id, first.dataset, first.split)
    return Section(
        *facts, summaries, untuned, absent, against, audit, versions.history(first.split["dataset"])
    )
