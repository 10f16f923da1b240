name: control_border
title: Image border alone
control: true
features:
  _target_: anc_lightning.models.controls.border
  width: 0.0625 # a share of the side
estimator:
  _target_: sklearn.ensemble.RandomForestClassifier
  n_estimators: 200
