# ANC's attention and augmentation on a pretrained network. Its size and epochs are in model_protocol/.
name: anc_plus
title: ANC+
network:
  _target_: anc_lightning.models.anc_plus.ANCPlus
  backbone: efficientnet_b0.ra_in1k
  pretrained: true
  frozen: [conv_stem, bn1, blocks.0, blocks.1] # the largest maps, and so the slowest to train
  mirrored: true
  attention: true
  channel_attention: true
  spatial_attention: true
  reduction: 8
optimizer:
  _target_: torch.optim.AdamW
  lr: 2e-3
  weight_decay: 0.01
cam_layers: [backbone.blocks.0, backbone.blocks.1, backbone.blocks.2, backbone.blocks.4, attention]
