import shutil
import signal

import pytest

from ort_detops.files import replacing, scratch_folder
from ort_detops.stopping import stopping_on_signals, uninterrupted


def test_a_stop_waits_for_a_write_and_a_second_one_for_the_clean_up():
    done = []
    with stopping_on_signals() as stop:
        with pytest.raises(KeyboardInterrupt), uninterrupted():
            signal.raise_signal(signal.SIGTERM)
            done.append("write")
        signal.raise_signal(signal.SIGTERM)
    assert done == ["write"] and stop.received == signal.SIGTERM
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_stop_during_the_removal_of_a_scratch_folder_leaves_none(tmp_path, monkeypatch):
    remove = shutil.rmtree

    def stop_and_remove(*arguments, **options):
        signal.raise_signal(signal.SIGTERM)
        remove(*arguments, **options)

    monkeypatch.setattr(shutil, "rmtree", stop_and_remove)
    with stopping_on_signals(), pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as scratch:
        scratch.write_text("whole")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_scratch_folder_is_private_only_where_nothing_moves_out_of_it(tmp_path):
    (tmp_path / "plain").mkdir()
    with scratch_folder(tmp_path) as beside_outputs, scratch_folder() as temporary:
        assert beside_outputs.stat().st_mode == (tmp_path / "plain").stat().st_mode
        assert temporary.stat().st_mode & 0o777 == 0o700
