# The paper's runs, folds and size. 542 epochs are one pass over its expanded training set.
name: paper
runs: 10
folds: 10
epochs: 542
size: 256
batch_size: 32
validation: 0.1 # the share of training patients set aside for curves
split: patient # or slice, site or official
from_scratch: [] # the models that skip their pretrained weights, or all
