#!/usr/bin/env bash
# Attention and the split by slice, on SARS-CoV-2. Usage: run.sh DATA
set -euf
here=$(dirname "$0")
train() {
    anc train dataset=sars_cov_2 "dataset.path=$data" protocol=quick protocol.epochs=24 \
        trainer.threads=1 hydra/launcher=joblib report.page=false study=runs/sars "$@"
}
data=$1/sars-cov-2-ct-128

train +experiment=ablation_na
train +experiment=leakage model=anc,control_histogram,control_border
python "$here/../keep.py" runs/sars "$here"
