"""`anc COMMAND ...` runs `python -m anc_lightning.COMMAND ...`."""

import argparse
import importlib
import sys

from anc_lightning.base.process import prepare_process

COMMANDS = {
    "audit": "say what is in a dataset and what is wrong with it",
    "train": "run one fit or a sweep",
    "report": "rebuild a study's page, tables and figures",
    "predict": "apply a trained model to new scans",
    "export": "write a trained model as a folder that stands alone",
}


def main() -> None:
    prepare_process()
    parser = argparse.ArgumentParser(prog="anc", description="Classify CT slices, for research.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(sys.argv[1:2]).command
    del sys.argv[1]
    sys.path.append("")  # like python -m, find the user's own modules in the current folder
    importlib.import_module(f"anc_lightning.{command}").main()


if __name__ == "__main__":
    main()
