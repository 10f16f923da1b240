# Grey levels run from 0 to 1. A limit is the furthest an operation goes either way from no change.
gaussian_variance: 0.01
salt_and_pepper_density: 0.05
speckle_variance: 0.05
shear_limit: 0.15
rotation_limit: 30.0 # degrees
gamma_limit: 0.6
translation_limit: 0.078125 # a share of the side: 20 pixels of 256
scaling_limit: 0.3
