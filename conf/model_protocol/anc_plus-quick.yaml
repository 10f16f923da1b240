# @package protocol
size: 320
epochs: 20
batch_size: 16
