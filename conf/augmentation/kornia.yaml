# The paper's 18-way views, made on the training device: 2 x (1 + 9 x 30) = 542 of each slice.
defaults:
  - strengths@_here_: default
  - _self_

name: kornia
enabled: true
per_operation: 30
operations:
  - gaussian_noise
  - salt_and_pepper
  - speckle
  - horizontal_shear
  - vertical_shear
  - rotation
  - gamma
  - translation
  - scaling
