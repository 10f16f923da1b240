#!/usr/bin/env bash
# The default study, and ANC's heatmaps over more runs and on another phantom. Usage: run.sh
set -euf
here=$(dirname "$0")

anc train +experiment=table8 trainer.threads=1
python "$here/../keep.py" runs/phantom-demo "$here"

anc train -m protocol.runs=4 trainer.threads=1
cp runs/phantom-demo/report/explanations.csv "$here/explanations-four-runs.csv"
anc train -m protocol.runs=3 dataset.seed=1 seed=1 trainer.threads=1 study=runs/seed-1
cp runs/seed-1/report/explanations.csv "$here/explanations-seed-1.csv"
