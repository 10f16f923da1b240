# A first answer on real data. Table 8 on UCSD takes under two hours on two cores.
defaults:
  - paper
  - _self_

name: quick
runs: 1
folds: 5
epochs: 48
size: 64
