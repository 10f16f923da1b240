# @package protocol
size: 224
epochs: 24
batch_size: 16
