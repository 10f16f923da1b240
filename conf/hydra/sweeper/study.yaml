_target_: hydra_plugins.anc_sweeper.StudySweeper
params: {}
