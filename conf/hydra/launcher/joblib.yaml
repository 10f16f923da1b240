# Workers on this machine. docs/clusters.md says how its GPUs and cores are shared out.
n_jobs: -1 # one a GPU, or else as many as the cores and the memory allow
batch_size: 1
