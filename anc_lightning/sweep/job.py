"""One job is one fit: train it, log it, and store it in its study."""

import platform
import re
import time
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.metadata import version

from threadpoolctl import threadpool_limits

from anc_lightning.base.source import LIBRARIES
from anc_lightning.evaluation.scores import Predictions
from anc_lightning.reporting.phrases import grouping
from anc_lightning.study.results import write_fit
from anc_lightning.sweep.fold import Fold, Outputs
from anc_lightning.sweep.identity import own_code
from anc_lightning.sweep.plan import PlannedFit
from anc_lightning.training.tracking import SPLIT_ID, RunDescription, tracking
from anc_lightning.training.tuning import check_device, tune_process


def run_job(fit: PlannedFit, report_progress: Callable[[float], None]) -> None:
    """Does nothing if the study has the fit by the time this process gets its turn."""
    # Lightning takes seconds to import, and an estimator does without it.
    if fit.settings.model.network:
        from anc_lightning.sweep.network_job import run
    else:
        from anc_lightning.sweep.estimator_job import run

    fold = Fold(fit)
    dataset, rows, method = fold.dataset, fold.rows, fit.method["label"]
    check_device(hardware := fit.hardware)
    facts = {"origin": fit.dataset["origin"], "hardware": vars(hardware)}
    config = fit.settings.without_paths()
    names = {"method": method, "data": fit.dataset["label"], "split": fit.split["label"]}
    names[SPLIT_ID] = fit.key.split
    facts["groups"] = grouping(fit.dataset)
    description = describe_run(fit, method, fold.title, config | facts | names)
    tune_process(hardware)
    _limit_threads(hardware.threads)
    with fit.study.writing(fit.key) as paths:
        if paths is None:
            return
        folder, scratch = paths
        with tracking(description, scratch / "wandb-id") as tracker:
            started = time.perf_counter()
            outputs = Outputs(folder, scratch / "resume.ckpt", tracker, report_progress)
            validated, held_out = run(fold, outputs)
            record = facts | {
                "config": config,
                "seed": fold.seed,
                "versions": _versions(),
                "seconds": time.perf_counter() - started,
                "trained_on": len(rows.train),
            }
            if code := own_code(fit.settings):
                record["own_code"] = code
            predictions = Predictions(dataset.labels[rows.test], held_out, dataset.positive_index)
            tracker.log_held_out(predictions, dataset.classes, fold.title)
            write_fit(folder, (rows.test, held_out), (rows.validation, validated), record)


def describe_run(
    fit: PlannedFit, job_type: str, name: str, config: dict[str, object]
) -> RunDescription:
    """A W&B run in the study of `fit`."""
    return RunDescription(
        **vars(fit.settings.logger),
        folder=fit.study.folder,
        # W&B limits these lengths, and a workspace's filter cannot hold these signs.
        group=re.sub(r"['\\=<>]", "_", fit.study.folder.resolve().name)[:128],
        job_type=job_type[:64],
        name=name[:128],
        tags=[fit.dataset["origin"]],
        config=config,
    )


@lru_cache(maxsize=1)
def _limit_threads(threads: int) -> None:
    """An estimator's linear algebra has thread pools of its own. Finding them takes a moment."""
    threadpool_limits(threads)


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES.values()}
    return {"python": platform.python_version()} | libraries
