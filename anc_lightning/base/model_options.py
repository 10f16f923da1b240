"""The command-line options that `predict` and `export` share. This imports nothing heavy."""

import argparse

from anc_lightning.base.files import user_path

CHOICES = ("method", "dataset", "split", "run", "fold")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", required=True, metavar="DIR", type=user_path, help="for all results"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    group = parser.add_argument_group("which model, where a study offers several")
    for option in CHOICES[:3]:
        group.add_argument(f"--{option}", metavar="LABEL")
    group.add_argument("--run", type=int, help="default: the first that has weights")
    group.add_argument("--fold", type=int, help="default: the mean of all")
    group.add_argument("--trust", action="store_true", help="let the model name code of its own")
    group.add_argument(
        "--edited", action="store_true", help="which may have changed since training"
    )
