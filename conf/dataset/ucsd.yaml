# COVID-CT (Yang and colleagues, arXiv:2003.13865), in its publishers' layout.
name: ucsd
layout: ucsd
path: null # a folder or a zip. Unset: downloaded into the cache, once
server: https://github.com # or a mirror with the same paths
positive: COVID
crop: 0
