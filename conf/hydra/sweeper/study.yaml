_target_: hydra_plugins.anc_sweeper.StudySweeper
params: {}
ablations: {} # MODEL: ABLATION,... which run beside that model, and beside no other
max_jobs: null # the most jobs that a launcher gets. Unset: as the machine allows, or 1000 on Slurm
