import pytest

from anc_lightning.base.files import replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_and_fail():
        with replacing(tmp_path / "table.csv") as temporary:
            temporary.write_text("half")
            raise OSError("disk full")

    (tmp_path / "table.csv").write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        write_and_fail()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"table.csv": "whole"}
