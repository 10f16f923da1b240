# Enough to learn the phantom, in minutes on two cores.
defaults:
  - paper
  - _self_

name: demo
runs: 1
folds: 3
epochs: 12
size: 64
batch_size: 16
from_scratch: all # so that nothing is downloaded
