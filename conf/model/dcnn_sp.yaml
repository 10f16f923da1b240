name: dcnn_sp
title: DCNN-SP
network:
  _target_: anc_lightning.models.dcnn_sp.DCNNSP
  widths: [32, 64, 128]
  largest_map: 2 # the side of the last block's output
  dense: 100
  dropout: 0.2
optimizer:
  _target_: torch.optim.AdamW
  lr: 3e-3
  weight_decay: 0.01
cam_layers: [blocks.0, blocks.1, blocks.2]
