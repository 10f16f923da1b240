"""Give W&B a study's tables and figures in a summary run, and workspaces to see them in."""

import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anc_lightning.base.errors import first_line
from anc_lightning.base.files import digest, write_text
from anc_lightning.reporting.build import read_manifest
from anc_lightning.reporting.report import Report
from anc_lightning.reporting.table import by_stem, stacked_values
from anc_lightning.study.store import Study
from anc_lightning.training.tracking import SPLIT_ID, RunDescription, tracking

_LAYOUT = 2  # raise it when `make_workspace` changes, and each study saves its workspaces anew
_EVERY_SPLIT = "all"  # the summary run's
_MOST_RUNS = 10_000  # W&B would draw ten


@dataclass(frozen=True)
class _Workspace:
    """Each split of each dataset has its own, so that no panel averages two of them."""

    label: str
    split_ids: list[str | None]
    address_file: Path  # which exists once it is saved


def publish(report: Report, description: RunDescription) -> str | None:
    """Log the report unless this project has it already. Online, give the workspaces' addresses."""
    if description.mode == "disabled":
        return None
    manifest = read_manifest(report.folder)
    logged = _note(description, ".summary")
    workspaces = _workspaces(description) if description.mode == "online" else []
    unsaved = [own for own in workspaces if not own.address_file.exists()]
    if unsaved or not (logged.exists() and logged.read_text() == manifest["stamp"]):
        # Fig. 3's raw slices come before the crop, which may be there to cut off a name.
        figures = [name for name in manifest["files"] if re.fullmatch(r"(?!fig03).*\.png", name)]
        with tracking(replace(description, config={SPLIT_ID: _EVERY_SPLIT})) as tracker:
            tracker.log_files(
                {
                    stem: stacked_values(own)
                    for stem, own in by_stem(report.measured_tables).items()
                },
                [report.folder / name for name in figures],
            )
            entity = tracker.run.entity
        write_text(logged, manifest["stamp"] or "")
        if tracker.is_online:
            _save(unsaved, entity, description)
    saved = [own for own in workspaces if own.address_file.exists()]
    return (
        ", ".join(f"{own.address_file.read_text('utf-8')} ({own.label})" for own in saved) or None
    )


def _note(description: RunDescription, suffix: str, *subject: object) -> Path:
    """A file that remembers what this project has been sent."""
    name = digest([description.mode, description.project, description.entity, *subject])
    return description.folder / "wandb" / f"{name}{suffix}"


def _workspaces(description: RunDescription) -> list[_Workspace]:
    study = Study(description.folder)
    workspaces = []
    for key, split in study.splits.items():
        if any(study.fits(key, method) for method in study.methods):
            # A stored run may name no split. It can only be placed if the study has just one.
            ids = [key, _EVERY_SPLIT, *([None] if len(study.splits) == 1 else [])]
            label = f"{study.datasets[split['dataset']]['label']} by {split['label']}"
            file = _note(description, ".workspace", _LAYOUT, description.group, key)
            workspaces.append(_Workspace(label, ids, file))
    return workspaces


def _save(workspaces: list[_Workspace], entity: str, description: RunDescription) -> None:
    try:
        for own in workspaces:
            view = make_workspace(
                entity, description.project, description.group, own.label, own.split_ids
            )
            write_text(own.address_file, view.save().url)
    except Exception as error:  # of many kinds, and none is worth a finished sweep
        print(
            f"warning: the W&B workspace was not saved ({first_line(error)}). "
            "Run the command again to retry.",
            file=sys.stderr,
        )


def make_workspace(
    entity: str, project: str, group: str, label: str, split_ids: list[str | None]
) -> Any:
    """A saved view of a study's runs on one split. Building it needs no server."""
    import wandb_workspaces.reports.v2.interface as panels
    import wandb_workspaces.workspaces as views

    def by_method(*metrics: str) -> list[Any]:
        return [
            panels.LinePlot(
                title=metric, x="epoch", y=[metric], groupby="method", max_runs_to_show=_MOST_RUNS
            )
            for metric in metrics
        ]

    def pictures(*keys: str) -> list[Any]:
        return [panels.MediaBrowser(title=key, media_keys=[key]) for key in keys]

    sections = {
        "Leaderboard": [
            panels.WeavePanelSummaryTable(table_name="tables/table8"),
            panels.BarPlot(
                title="Mean MCC of the folds",
                metrics=["held_out/mcc"],
                groupby="method",
                max_runs_to_show=_MOST_RUNS,
                max_bars_to_show=_MOST_RUNS,
            ),
            *pictures("figures/fig14-methods", "figures/fig12-roc"),
        ],
        "Curves by method": by_method(
            "train/loss", "validation/loss", "validation/mcc", "validation/auc"
        ),
        "Heatmaps against masks": [panels.WeavePanelSummaryTable(table_name="tables/explanations")],
        "Overlays": pictures(
            "gradcam/held-out-right", "gradcam/held-out-wrong", "gradcam/progress"
        ),
    }
    return views.Workspace(
        entity=entity,
        project=project,
        # W&B refuses some other letters, and signs such as = and ~.
        name=re.sub(r"[^\w .,:\[\]-]", "_", f"{group}: {label}", flags=re.ASCII),
        sections=[views.Section(name, panels=own, is_open=True) for name, own in sections.items()],
        settings=views.WorkspaceSettings(max_runs=_MOST_RUNS),
        runset_settings=views.RunsetSettings(
            filters=[views.Metric("Group") == group, views.Config(SPLIT_ID).isin(split_ids)]
        ),
    )
