# Your own pictures: PATH/CLASS/slice.png, or PATH/CLASS/PATIENT/slice.png.
name: custom
layout: folders
path: null
positive: null # the class to detect. Unset: taken from the class names, if they make it plain
crop: 0 # pixels: one number, or [top, left, bottom, right]
