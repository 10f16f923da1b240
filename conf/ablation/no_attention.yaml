# The paper's ANC-NA.
name: no_attention
network:
  attention: false
