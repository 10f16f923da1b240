# Any Albumentations pipeline that keeps a uint8 image's size. This one draws a mirror and one of
# the nine operations at random. The resolvers turn the strengths into Albumentations' units.
defaults:
  - strengths@_here_: default
  - _self_

name: albumentations
enabled: true
pipeline:
  _target_: albumentations.Compose
  transforms:
    - _target_: albumentations.HorizontalFlip
      p: 0.5
    - _target_: albumentations.OneOf
      p: 1.0
      transforms:
        - _target_: albumentations.GaussNoise
          std_range: ${anc.around:${anc.sqrt:${augmentation.gaussian_variance}},0}
        - _target_: albumentations.SaltAndPepper
          amount: ${anc.around:${augmentation.salt_and_pepper_density},0}
          salt_vs_pepper: [0.5, 0.5]
        - _target_: albumentations.MultiplicativeNoise
          multiplier: ${anc.around:1,${anc.uniform_limit:${augmentation.speckle_variance}}}
          elementwise: true
        - _target_: albumentations.Affine
          shear:
            x: ${anc.around:0,${anc.slope_in_degrees:${augmentation.shear_limit}}}
            y: [0, 0]
        - _target_: albumentations.Affine
          shear:
            x: [0, 0]
            y: ${anc.around:0,${anc.slope_in_degrees:${augmentation.shear_limit}}}
        - _target_: albumentations.Affine
          rotate: ${anc.around:0,${augmentation.rotation_limit}}
        - _target_: albumentations.RandomGamma
          gamma_limit: ${anc.around:100,${anc.percent:${augmentation.gamma_limit}}}
        - _target_: albumentations.Affine
          translate_percent:
            x: ${anc.around:0,${augmentation.translation_limit}}
            y: ${anc.around:0,${augmentation.translation_limit}}
        - _target_: albumentations.Affine
          scale: ${anc.around:1,${augmentation.scaling_limit}}
          keep_ratio: true
