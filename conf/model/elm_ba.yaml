name: elm_ba
title: ELM-BA
features:
  _target_: anc_lightning.models.wavelets.shannon_entropies
  wavelet: haar
  levels: 2
estimator:
  _target_: anc_lightning.models.elm_ba.ELMBA
  hidden: 20
  bats: 20
  iterations: 20
  max_frequency: 2.0
  loudness: 1.6
  decay: 0.9
  held_out: 0.25 # the share of training patients on which a bat is scored
