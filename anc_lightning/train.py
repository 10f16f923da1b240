"""Run one fit, or with -m or +experiment=NAME a sweep and its report."""

import sys

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from anc_lightning.base.errors import short_errors
from anc_lightning.sweep.command_line import (
    CONFIG_FOLDER,
    hydra_errors,
    prepare_arguments,
    with_choices,
)
from anc_lightning.sweep.interruption import exit_on_signals
from anc_lightning.sweep.resolvers import register_resolvers
from anc_lightning.sweep.settings import read_settings


@hydra.main(version_base="1.3", config_path=str(CONFIG_FOLDER), config_name="train")
def _job(config: DictConfig) -> None:
    """A lone fit. A sweep goes to the sweeper instead, which has its own task for a launcher."""
    with short_errors():  # or Hydra would put a line of its own before the error
        settings = read_settings(config)  # before the imports that take seconds

        from anc_lightning.sweep.owner import run_alone

        run_alone(settings, with_choices(HydraConfig.get()))


def main() -> None:
    register_resolvers()
    sys.argv[1:] = prepare_arguments(sys.argv[1:])
    with exit_on_signals(), short_errors(), hydra_errors(sys.argv[1:]):
        _job()


if __name__ == "__main__":
    main()
