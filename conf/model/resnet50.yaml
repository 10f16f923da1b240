name: resnet50
title: ResNet-50
network:
  _target_: anc_lightning.models.resnet50.ResNet50
  pretrained: true
optimizer:
  _target_: torch.optim.AdamW
  lr: 1e-3
  weight_decay: 0.01
cam_layers: [backbone.layer1, backbone.layer2, backbone.layer3, backbone.layer4]
