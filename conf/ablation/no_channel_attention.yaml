# Spatial attention alone.
name: no_channel_attention
network:
  channel_attention: false
