name: anc
title: ANC
network: # also gets num_classes and size
  _target_: anc_lightning.models.ANC
  attention: true
  channel_attention: true
  spatial_attention: true
  widths: [32, 32, 64, 64, 128]
  repeats: [3, 2, 2, 2, 3]
  reduction: 8
  dense: [200, 50]
optimizer:
  _target_: torch.optim.AdamW
  lr: 1e-3 # the peak of one cycle
  weight_decay: 0.01
# The paper's T1 to T5, among which Grad-CAM's layer is chosen.
cam_layers: [blocks.0, blocks.1, blocks.2, blocks.3, blocks.4]
