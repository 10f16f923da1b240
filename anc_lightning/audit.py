"""Say what is in a dataset and what is wrong with it, before any training."""

import argparse

import hydra
from hydra.core.override_parser.types import Quote, QuotedString

from anc_lightning.base.errors import short_errors
from anc_lightning.base.files import user_path
from anc_lightning.base.outputs import AUDIT, Output
from anc_lightning.sweep.command_line import CONFIG_FOLDER, hydra_errors, prepare_arguments
from anc_lightning.sweep.settings import Settings, read_settings


def _audit(settings: Settings) -> None:
    from rich.console import Console

    from anc_lightning.reporting.audit_page import verdict, write_audit
    from anc_lightning.sweep.datasets import audit_for, dataset_for

    folder, name = settings.study_folder / "audit", settings.dataset.name
    Output(folder, AUDIT).check()
    with Console().status("Reading the slices and running the controls"):  # in a terminal only
        findings = audit_for(settings)
    write_audit(folder, name, dataset_for(settings), findings)
    *facts, outcome = verdict(name, findings)
    facts.append(f"The controls saw the slices at protocol.size={settings.protocol.size}.")
    notes = [f"Note: {note}" for note in findings["notes"]]
    warnings = [f"Warning: {warning['text']}" for warning in findings["warnings"]]
    print(*facts, *notes, *warnings, outcome, f"Audit: {folder / 'index.html'}", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="anc audit",
        description=__doc__,
        epilog="example: anc audit dataset=custom dataset.path=scans",
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for anc train")
    parser.add_argument("--config-dir", type=user_path, help="a folder of your own configs")
    arguments = parser.parse_intermixed_args()
    overrides = prepare_arguments(arguments.overrides)
    if arguments.config_dir:
        folder = QuotedString(f"file://{arguments.config_dir.resolve()}", Quote.single)
        overrides.append(f"hydra.searchpath=[{folder.with_quotes()}]")
    with short_errors(), hydra_errors(overrides):
        with hydra.initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
            settings = read_settings(hydra.compose("train", overrides))
        _audit(settings)


if __name__ == "__main__":
    main()
