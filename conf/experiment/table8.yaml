# @package _global_
# The paper's Table 8, with the controls and ANC-NA. The quick methods go first.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: control_metadata,control_histogram,control_border,elm_ba,rbfnn,we_bbo,wre,anc,dcnn_sp,resnet18,googlenet_cod,resnet50,covnet
    ablations:
      anc: no_attention
