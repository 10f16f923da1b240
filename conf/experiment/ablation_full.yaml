# @package _global_
# ANC against every ablation.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: none,no_attention,no_channel_attention,no_spatial_attention,no_augmentation,14_way,permuted_labels
