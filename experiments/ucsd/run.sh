#!/usr/bin/env bash
# Table 8, the ablations and the split by slice, on UCSD. Usage: run.sh DATA
set -euf
here=$(dirname "$0")
train() { anc train -m protocol=quick trainer.threads=1 hydra/launcher=joblib report.page=false "$@"; }
ucsd=(dataset=ucsd "dataset.path=$1/ucsd-covid-ct" study=runs/ucsd)

train "${ucsd[@]}" +experiment=table8 protocol.from_scratch=[googlenet_cod]
train "${ucsd[@]}" ablation=no_augmentation,14_way,permuted_labels
train "${ucsd[@]}" +experiment=leakage model=anc,control_histogram
python "$here/../keep.py" runs/ucsd "$here"

# Without the publishers' tables, the groups are inferred.
train dataset=custom "dataset.path=$1/ucsd-covid-ct/Images-processed" study=runs/hidden \
    model=anc,control_histogram
python "$here/../keep.py" runs/hidden "$here/ids-hidden"
