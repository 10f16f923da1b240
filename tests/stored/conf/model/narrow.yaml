defaults:
  - anc
  - _self_

name: narrow
title: Narrow ANC
network:
  widths: [4, 4, 8]
  repeats: [2, 1, 1]
  dense: [8]
optimizer:
  lr: 1e-2
cam_layers: [blocks.0, blocks.1, blocks.2]
