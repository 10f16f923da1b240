# As joblib, with a log file for each worker. hydra.sweeper.max_jobs sets their number.
timeout_min: 525600 # a year
stderr_to_stdout: true
