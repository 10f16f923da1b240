#!/usr/bin/env bash
# Apply the models of ucsd/, sars-cov-2/ and anc-plus/ to other data. Usage: run.sh DATA
set -euf
here=$(dirname "$0")
data=$1

# At the size of our copy of the set.
anc train dataset=sars_cov_2 "dataset.path=$data/sars-cov-2-ct-128" protocol=quick protocol.size=128 \
    model=anc_plus fold=0 trainer.threads=1 report.page=false study=runs/sars-plus

apply() {
    local name=$1 other=$2 model=("${@:3}")
    predict() { anc predict "${model[@]}" "${@:2}" --overwrite --out "runs/external/$name/$1"; }
    predict "$other" "$data/$other"
    predict medseg-lesions "$data/medseg-lesions/images" --masks "$data/medseg-lesions/masks"
    predict covid-ct-md "$data/covid-ct-md" --no-labels
    predict mri "$data/formats/dicom/emri_small_jpeg_2k_lossless.dcm"
    predict chest-x-ray "$data/formats/dicom/RG1_J2KI.dcm"
    predict photograph "$data/formats/exif/Landscape_1.jpg"
}
apply ucsd-anc sars-cov-2-ct-128 runs/ucsd --method anc --split patient
apply ucsd-anc_plus sars-cov-2-ct-128 runs/official --method anc_plus
apply sars-anc ucsd-covid-ct runs/sars --method anc --split patient
apply sars-anc_plus ucsd-covid-ct runs/sars-plus --fold 0
python "$here/collect.py" runs/external "$here"
