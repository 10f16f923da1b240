# COVID-CT (Yang and colleagues, arXiv:2003.13865), in its publishers' layout.
name: ucsd
layout: ucsd
path: null
positive: COVID
crop: 0
