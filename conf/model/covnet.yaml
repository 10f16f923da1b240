name: covnet
title: COVNet
network:
  _target_: anc_lightning.models.covnet.COVNet
  pretrained: true
optimizer:
  _target_: torch.optim.Adam
  # The published values are for fine-tuning. From scratch, they learn nothing in a short fit.
  lr: ${anc.if_pretrained:1e-5,1e-3}
  weight_decay: ${anc.if_pretrained:0.1,1e-4}
cam_layers:
  - encoder.backbone.layer1
  - encoder.backbone.layer2
  - encoder.backbone.layer3
  - encoder.backbone.layer4
