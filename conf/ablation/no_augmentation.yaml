# Every epoch shows the plain slices.
name: no_augmentation
augmentation:
  enabled: false
