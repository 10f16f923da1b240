"""Seats anc-lightning's sweeps in Hydra, which takes sweepers only from this namespace package."""

from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class StudySweeper(Sweeper):
    """`params` are an experiment's axes. The command line's take their place."""

    def __init__(
        self, params: dict[str, str], ablations: dict[str, str], max_jobs: int | None
    ) -> None:
        self.ablations, self.max_jobs = dict(ablations), max_jobs
        self.axes = [f"{key}={values}" for key, values in params.items()]

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )
        self._seat = (config, hydra_context, launcher)

    def sweep(self, arguments: list[str]) -> None:
        # Every Hydra program on the machine imports this file, so it imports nothing of ours above.
        from anc_lightning.sweep.multirun import run_multirun

        run_multirun([*self.axes, *arguments], self.ablations, self.max_jobs, *self._seat)
