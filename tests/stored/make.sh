#!/usr/bin/env bash
# Run this in a new folder format-N when the stored format changes. Never remake an older one.
set -euo pipefail

anc train -m --config-dir ../conf model=narrow,rbfnn,control_histogram \
    dataset.patients=8 dataset.slices=2 protocol.size=32 protocol.epochs=30 protocol.folds=2 \
    logger.mode=disabled report.page=false study=study
anc export study --method narrow --out export

mkdir slices expected
python -c '
from PIL import Image
from anc_lightning.data.phantom import draw_patient
for name, diseased in [("sick", True), ("well", False)]:
    image = Image.fromarray(draw_patient(1, 0, 1, diseased)[0][0])
    image.resize((80, 80)).save(f"slices/{name}.png")'
for method in narrow rbfnn; do
    anc predict study slices --method $method --out out
    mv out/predictions.csv expected/$method.csv
    rm -r out
done
mv study/report/{summary,predictions,comparisons,explanations}.csv expected

# Nothing reads these back, and they would triple the size.
rm -r study/{report,.lock,.locks} study/fits/*/*/*/overlays
