name: googlenet_cod
title: GoogLeNet-COD
network:
  _target_: anc_lightning.models.googlenet_cod.GoogLeNetCOD
  pretrained: true
  dropout: 0.4
  dense: [256, 64]
optimizer:
  _target_: torch.optim.AdamW
  lr: ${anc.if_pretrained:3e-4,1e-3}
  weight_decay: 0.01
cam_layers: [backbone.conv3, backbone.inception3b, backbone.inception4e, backbone.inception5b]
