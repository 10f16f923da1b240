# @package _global_
# Every run and fold of one method: the paper's Tables 5 and 6.
hydra:
  mode: MULTIRUN
