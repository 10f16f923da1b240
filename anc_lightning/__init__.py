"""Classify CT slices with ANC, and learn what the result is worth. For research use only."""

from anc_lightning.base import process as _process

__version__ = "0.1.0"

# Every `python -m anc_lightning.COMMAND` passes here before its imports. A library's user gets none
# of this.
if _process.is_starting_a_command():
    _process.prepare_process()
