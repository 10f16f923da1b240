# A job array. Most clusters also want hydra.launcher.partition or hydra.launcher.account.
name: anc
timeout_min: 240 # then the job is requeued, and its fit goes on from the checkpoint
max_num_timeout: 50
signal_delay_s: 30
cpus_per_task: null # unset: trainer.threads, or else 2
gpus_per_node: null # unset: one if trainer.accelerator=cuda
mem_gb: null # unset: estimated from the network, the batch and the dataset
stderr_to_stdout: true
additional_parameters:
  requeue: true
