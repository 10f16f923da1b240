_target_: hydra_plugins.anc_sweeper.StudySweeper
params: {}
ablations: {} # MODEL: ABLATION,... which run beside that model, and beside no other
