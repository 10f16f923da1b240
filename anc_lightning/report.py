"""Rebuild STUDY/report from the predictions that a study has stored, and print its tables."""

import argparse

from anc_lightning.base.errors import short_errors
from anc_lightning.base.files import user_path


def main() -> None:
    parser = argparse.ArgumentParser(prog="anc report", description=__doc__)
    parser.add_argument(
        "study", metavar="STUDY", type=user_path, help="the folder that train wrote"
    )
    folder = parser.parse_args().study

    from anc_lightning.reporting.build import build_report, print_report

    with short_errors():
        print_report(folder, build_report(folder))


if __name__ == "__main__":
    main()
