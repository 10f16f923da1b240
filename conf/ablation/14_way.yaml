# The method that the paper extends: no salt and pepper, and no speckle.
name: "14_way"
augmentation:
  operations:
    [gaussian_noise, horizontal_shear, vertical_shear, rotation, gamma, translation, scaling]
