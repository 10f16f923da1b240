name: wre
title: WRE
features:
  _target_: anc_lightning.models.wavelets.renyi_entropies
  wavelet: haar
  levels: 2
estimator:
  _target_: anc_lightning.models.wre.WRE
  hidden: 6
  habitats: 30
  generations: 400
  elites: 2
  mutation: 0.05
  limit: 3.0 # of each weight and bias
  order_mutation: 0.2
