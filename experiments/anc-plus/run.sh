#!/usr/bin/env bash
# ANC+ on UCSD's official split, with three seeds. Usage: run.sh DATA
set -euf
here=$(dirname "$0")

anc train -m dataset=ucsd "dataset.path=$1/ucsd-covid-ct" protocol=quick protocol.split=official \
    protocol.runs=3 model=anc_plus,control_metadata trainer.threads=1 hydra/launcher=joblib \
    report.page=false study=runs/official
python "$here/../keep.py" runs/official "$here"
