"""Expand Hydra's overrides into fits, and hand those still to do to Hydra's launcher."""

import re
from functools import partial
from itertools import product

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import ConfigCompositionException
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from anc_lightning.base.errors import UserError
from anc_lightning.sweep.checks import within
from anc_lightning.sweep.command_line import with_choices
from anc_lightning.sweep.settings import Settings, check_position, read_settings


def run_multirun(
    arguments: list[str],
    ablations: dict[str, str],
    max_jobs: int | None,
    config: DictConfig,
    context: HydraContext,
    launcher: Launcher,
) -> None:
    """Compose each setting once. Its runs and folds are the user's, or else all of its own."""
    within("hydra.sweeper.max_jobs", max_jobs, 1)
    parsed = OverridesParser.create(config_loader=context.config_loader).parse_overrides(arguments)
    # The last word on a key stands, with or without plus signs.
    axes = {(item.key_or_group, item.package): _values(item) for item in parsed}
    if len(axes.get(("experiment", None), [])) > 1:
        raise UserError(
            "+experiment takes one name. Run the experiments one after another, on the same study."
        )
    runs, folds = (_numbers(axes.pop((key, None), [])) for key in ("run", "fold"))

    chosen_models = [item.partition("=")[2] for item in axes.get(("model", None), [])]

    def compose(overrides: list[str]) -> tuple[Settings, list[str]]:
        try:
            job = context.config_loader.load_configuration(
                config.hydra.job.config_name, overrides, RunMode.RUN
            )
        except ConfigCompositionException as error:
            key = re.match(r"Could not override '(model\..+?)'", str(error))
            if not key or len(chosen_models) < 2:
                raise
            model = next(item for item in overrides if item.startswith("model="))
            raise UserError(
                f"{model} has no setting {key[1]}. Sweep the models that have it on their own, "
                "with the same study."
            ) from error
        if "timm" in chosen_models and not job.model.get("family"):
            # Beside timm, model.name picks timm's model, and must not rename this one.
            kept = [item for item in overrides if not item.startswith("model.name=")]
            if kept != overrides:
                return compose(kept)
        return read_settings(job), with_choices(job.hydra)

    composed = []
    for given in product(*axes.values()):
        composed.append(compose(list(given)))
        # The user's own choice of ablations takes the place of the experiment's.
        names = "" if ("ablation", None) in axes else ablations.get(composed[-1][0].model.name, "")
        composed += [compose([*given, f"ablation={name}"]) for name in names.split(",") if name]
    wanted = [(*setting, *_positions(setting[0], runs, folds)) for setting in composed]

    # Only now, so that a mistyped setting is refused before these imports take their seconds.
    from anc_lightning.sweep.launch import Seat
    from anc_lightning.sweep.launchers import choose_crew, runs_here
    from anc_lightning.sweep.owner import run_sweep
    from anc_lightning.sweep.plan import Request, plan_fits

    fits = plan_fits([Request(*setting) for setting in wanted], runs_here(launcher))
    # Run by run, so that a sweep cut short leaves every method with the same complete runs.
    fits.sort(key=lambda fit: fit.key.run)
    run_sweep(fits, partial(choose_crew, Seat(launcher, config, context, max_jobs)))


def _values(override: Override) -> list[str]:
    key = override.get_key_element()
    if not override.is_sweep_override():
        return [override.input_line or key]
    if not override.is_discrete_sweep():
        raise UserError(
            f"{override.input_line} is not a list of values. Write {key}=a,b or range(a,b)."
        )
    values = [f"{key}={value}" for value in override.sweep_string_iterator()]
    if not values:
        raise UserError(f"{override.input_line} gives no values. Give it at least one.")
    return values


def _numbers(axis: list[str]) -> list[int]:
    try:
        return [int(item.partition("=")[2]) for item in axis if not item.endswith("=null")]
    except ValueError as error:
        raise UserError(f"{', '.join(axis)}: runs and folds are whole numbers, from 0.") from error


def _positions(
    settings: Settings, runs: list[int], folds: list[int]
) -> tuple[list[int], list[int]]:
    def axis(given: list[int], configured: int | None) -> list[int]:
        return given or ([] if configured is None else [configured])

    runs = axis(runs, settings.run) or list(range(settings.protocol.runs))
    folds = axis(folds, settings.fold)  # if none, the plan takes every fold of the split
    check_position(settings, runs, folds)
    return runs, folds
