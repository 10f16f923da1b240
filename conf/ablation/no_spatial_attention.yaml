# Channel attention alone.
name: no_spatial_attention
network:
  spatial_attention: false
