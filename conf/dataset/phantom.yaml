# Synthetic chest slices, drawn from a seed. Every other patient has ground-glass lesions.
defaults:
  - override /protocol@_global_.protocol: demo

name: phantom
layout: phantom
positive: null
crop: 0
patients: 72
slices: 4 # per patient
seed: 0
