# @package protocol
defaults:
  - anc_plus-quick@_here_
