# @package _global_
# ANC against ANC-NA: the paper's Table 7.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: none,no_attention
