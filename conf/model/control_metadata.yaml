name: control_metadata
title: File metadata alone
control: true
features:
  _target_: anc_lightning.models.controls.metadata
estimator:
  _target_: sklearn.ensemble.RandomForestClassifier
  n_estimators: 200
