name: control_histogram
title: Grey histogram alone
control: true
features:
  _target_: anc_lightning.models.controls.histogram
  bins: 32
estimator:
  _target_: sklearn.ensemble.RandomForestClassifier
  n_estimators: 200
