name: rbfnn
title: RBFNN
features:
  _target_: anc_lightning.models.wavelets.shannon_entropies
  wavelet: haar
  levels: 2
estimator:
  _target_: anc_lightning.models.rbfnn.RBFNN
  centres: 20
  spread: 1.0 # a unit's SD, over the mean distance between centres
