# A first answer on real data, within the reach of a laptop.
defaults:
  - paper
  - _self_

name: quick
runs: 1
folds: 5
epochs: 32
size: 64
