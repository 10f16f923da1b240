# @package _global_
# One model by slice and by patient: how much the first flatters it.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      protocol.split: slice,patient
