# These are recorded with each fit, but are not part of its method.
accelerator: auto # cpu, cuda or mps
precision: auto # 32-true, bf16-mixed or, on CUDA, 16-mixed. auto: the fastest that is native
threads: null # unset: PyTorch's choice, one per core
checkpoint_seconds: 60 # how much of a fit an interruption may lose, plus an epoch
keep_weights: first_run # all, or none
