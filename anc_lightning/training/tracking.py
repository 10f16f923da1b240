"""One W&B run per fit or summary, holding nothing that names a file, a patient or a machine."""

import json
import logging
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from anc_lightning.base.errors import UserError, first_line
from anc_lightning.evaluation.scores import Predictions

# Seconds that an online run may take to start or to finish, and that runs stay offline after that.
_PATIENCE, _PAUSE = 20.0, 900.0
_offline_until = 0.0

# In a run's config. Unlike a label, it tells apart the datasets of two studies of one name.
SPLIT_ID = "split_id"


@dataclass(frozen=True)
class RunDescription:
    mode: str
    project: str
    entity: str | None
    folder: Path
    group: str
    job_type: str
    name: str
    tags: list[str]
    config: dict[str, Any]


class Tracker:
    """Logs to a W&B run, or nowhere if it has none."""

    def __init__(self, run: Any = None) -> None:
        self.run = run
        self.is_online = bool(run) and not run.offline  # false too once its upload has failed

    def log(self, values: Mapping[str, float]) -> None:
        if self.run:
            self.run.log(dict(values))

    def log_image(self, key: str, file: Path, caption: str, epoch: int) -> None:
        if self.run:
            import wandb

            self.run.log({key: wandb.Image(file, caption=caption), "epoch": epoch})

    def log_held_out(self, predictions: Predictions, classes: list[str], title: str) -> None:
        if self.run:
            import wandb

            from anc_lightning.training.charts import draw_confusion, draw_roc

            # Pictures, since W&B stages its own charts' tables in the home folder: the run would
            # hold that path, and could not be synced from another machine.
            charts = {
                "confusion_matrix": wandb.Image(draw_confusion(predictions, classes, title)),
                "roc": wandb.Image(draw_roc(predictions, classes, title)),
            }
            values = {**charts, **predictions.scores()}
            self.run.log({f"held_out/{name}": value for name, value in values.items()})

    def log_files(self, tables: Mapping[str, pd.DataFrame], figures: Sequence[Path]) -> None:
        import wandb

        media: dict[str, Any] = {f"figures/{file.stem}": wandb.Image(file) for file in figures}
        for name, values in tables.items():
            plain = json.loads(
                values.astype({"run": str} if "run" in values else {}).to_json(
                    orient="split", double_precision=15
                )
            )
            table = wandb.Table(plain["columns"], plain["data"])
            # Bound here, it is a file of the run and no artifact, for the reason given above.
            table.bind_to_run(self.run, f"tables/{name}", 0)
            media[f"tables/{name}"] = table
        self.run.log(media)


@contextmanager
def tracking(description: RunDescription, id_file: Path | None = None) -> Iterator[Tracker]:
    """`id_file` outlives an interruption, so that the next attempt can replace its offline run."""
    if description.mode == "disabled":
        yield Tracker()
        return
    # An offline run would still send crash reports.
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    os.environ["WANDB_SILENT"] = "true"
    logging.raiseExceptions = False  # on a full disk, each line of W&B's log would be a traceback
    tracker = Tracker(run := _start(description, id_file))
    exit_code = 1
    try:
        run.define_metric("*", step_metric="epoch")
        yield tracker
        exit_code = 0
    finally:
        folder = Path(run.settings.sync_dir)
        try:
            run.finish(exit_code)
        except TimeoutError:
            tracker.is_online = False
            _go_offline("an upload timed out")
            try:
                folder.rename(folder.with_name(f"offline-{folder.name}"))  # to be synced with those
            except PermissionError:  # on Windows, while W&B's service has a file in it open
                shutil.copytree(folder, folder.with_name(f"offline-{folder.name}"))


def _start(description: RunDescription, id_file: Path | None) -> Any:
    import wandb

    if time.monotonic() < _offline_until:
        description = replace(description, mode="offline")
    is_online = description.mode == "online"
    settings = wandb.Settings(
        # Left alone, W&B records the command line, the console, the git remote and the host's name.
        console="off",
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        disable_git=True,
        disable_code=True,
        disable_job_creation=True,
        host="",
        silent=True,
    )
    if is_online:
        settings.init_timeout = settings.finish_timeout = _PATIENCE
        settings.finish_timeout_raises = True
    run_id = uuid.uuid4().hex[:12]
    if id_file:
        if id_file.exists():
            _discard(description.folder, f"offline-run-*-{id_file.read_text()}")
        id_file.write_text(run_id)
    options = vars(description).copy()
    try:
        return wandb.init(dir=options.pop("folder"), id=run_id, settings=settings, **options)
    except wandb.Error as error:
        is_refused = isinstance(error, wandb.errors.AuthenticationError)
        if is_online and isinstance(error, wandb.errors.CommError) and not is_refused:
            _go_offline(first_line(error))
            _discard(description.folder, f"run-*-{run_id}")
            return _start(description, id_file)
        way_out = "Check logger.project and logger.entity"
        if is_online:
            way_out += " and `wandb login`, or use logger.mode=offline and sync later"
        raise UserError(f"W&B could not start a run ({first_line(error)}). {way_out}.") from error


def _discard(study: Path, pattern: str) -> None:
    for run in (study / "wandb").glob(pattern):
        shutil.rmtree(run)


def _go_offline(cause: str) -> None:
    global _offline_until
    _offline_until = time.monotonic() + _PAUSE
    print(
        f"warning: W&B cannot be reached ({cause}). Runs are kept offline for the next "
        f"{_PAUSE / 60:.0f} minutes: upload them later with `wandb sync`.",
        file=sys.stderr,
    )
