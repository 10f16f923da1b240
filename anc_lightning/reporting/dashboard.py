"""Give W&B a study's tables and figures in a summary run, and a workspace to see them in."""

import re
import sys
from typing import Any

from anc_lightning.base.errors import first_line
from anc_lightning.base.files import digest, write_text
from anc_lightning.reporting.build import read_manifest
from anc_lightning.reporting.report import Report
from anc_lightning.reporting.table import by_stem, stacked_values
from anc_lightning.training.tracking import RunDescription, tracking


def publish(report: Report, description: RunDescription) -> str | None:
    """Log the report unless this project has it already. Online, give the workspace's address."""
    if description.mode == "disabled":
        return None
    manifest = read_manifest(report.folder)
    notes = (
        description.folder
        / "wandb"
        / digest([description.mode, description.project, description.entity])
    )
    logged, saved = notes.with_suffix(".summary"), notes.with_suffix(".workspace")
    needs_workspace = description.mode == "online" and not saved.exists()
    if needs_workspace or not (logged.exists() and logged.read_text() == manifest["stamp"]):
        # Fig. 3's raw slices come before the crop, which may be there to cut off a name.
        figures = [name for name in manifest["files"] if re.fullmatch(r"(?!fig03).*\.png", name)]
        with tracking(description) as tracker:
            tracker.log_files(
                {
                    stem: stacked_values(own)
                    for stem, own in by_stem(report.measured_tables).items()
                },
                [report.folder / name for name in figures],
            )
            entity = tracker.run.entity
        write_text(logged, manifest["stamp"] or "")
        if needs_workspace and tracker.is_online:
            try:
                workspace = make_workspace(entity, description.project, description.group).save()
                write_text(saved, workspace.url)
            except Exception as error:  # of many kinds, and none is worth a finished sweep
                print(
                    f"warning: the W&B workspace was not saved ({first_line(error)}). "
                    "Run the command again to retry.",
                    file=sys.stderr,
                )
    return saved.read_text() if saved.exists() else None


def make_workspace(entity: str, project: str, group: str) -> Any:
    """A saved view of one study's runs. Building it needs no server."""
    import wandb_workspaces.reports.v2.interface as panels
    import wandb_workspaces.workspaces as views

    def by_method(*metrics: str) -> list[Any]:
        return [
            panels.LinePlot(
                title=metric, x="epoch", y=[metric], groupby="method", max_runs_to_show=50
            )
            for metric in metrics
        ]

    def pictures(*keys: str) -> list[Any]:
        return [panels.MediaBrowser(title=key, media_keys=[key]) for key in keys]

    sections = {
        "Leaderboard": [
            panels.WeavePanelSummaryTable(table_name="tables/table8"),
            panels.BarPlot(
                title="Mean MCC of the folds", metrics=["held_out/mcc"], groupby="method"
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
        name=re.sub(r"[^ -~]", "_", group),  # W&B refuses some other letters
        sections=[views.Section(name, panels=own, is_open=True) for name, own in sections.items()],
        runset_settings=views.RunsetSettings(filters=[views.Metric("Group") == group]),
    )
