#!/usr/bin/env bash
# The default study, which make reproduce-table8 runs too.
set -euf
here=$(dirname "$0")

anc train +experiment=table8
python "$here/../keep.py" runs/phantom-demo "$here"
