"""Rebuild STUDY/report from what a study has stored: its page, tables and figures."""

import argparse

from anc_lightning.base.errors import short_errors
from anc_lightning.base.files import user_path


def main() -> None:
    parser = argparse.ArgumentParser(prog="anc report", description=__doc__)
    parser.add_argument(
        "study", metavar="STUDY", type=user_path, help="the folder that train wrote"
    )
    parser.add_argument(
        "--against", metavar="METHOD", help="the label to test Table 8 against (default: anc)"
    )
    parser.add_argument(
        "--share", action="store_true", help="leave out patients' images, paths and ids"
    )
    arguments = parser.parse_args()

    from anc_lightning.reporting.build import build_report
    from anc_lightning.reporting.terminal import print_report

    with short_errors():
        print_report(build_report(arguments.study, arguments.against, arguments.share))


if __name__ == "__main__":
    main()
