name: covnet
title: COVNet
network:
  _target_: anc_lightning.models.covnet.COVNet
  pretrained: true
optimizer:
  _target_: torch.optim.Adam
  lr: ${anc.if_pretrained:1e-5,1e-4}
  weight_decay: 0.1
cam_layers:
  - encoder.backbone.layer1
  - encoder.backbone.layer2
  - encoder.backbone.layer3
  - encoder.backbone.layer4
