defaults:
  - _self_
  - protocol: paper # the phantom changes this to demo
  - dataset: phantom
  - model: anc
  - optional model_protocol: ${model}-${protocol} # where a model has its own size and epochs
  - ablation: none
  - augmentation: kornia
  - trainer: default
  - logger: wandb
  - override hydra/sweeper: study
  - override hydra/help: anc
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run: null # from 0. Unset: run 0 for one fit, every run for a sweep
fold: null # likewise
seed: 0
study: runs/${dataset.name}-${protocol.name}
cache: ${oc.env:ANC_CACHE,null} # preprocessed slices. Unset: your system's cache folder
gradcam: # unset: the paper's at the last block, or element-wise at an earlier one on small slices
  layer: null
  elementwise: null
report:
  page: true # false: the tables alone, without index.html and its figures

# Everything goes into the study, so Hydra makes no folders or logs of its own.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
