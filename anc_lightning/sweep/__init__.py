"""From Hydra's configs to finished fits. No layer beneath this one knows Hydra."""
