"""Whatever the machine does to a command, it ends in one line and leaves nothing half written."""

import errno
import fcntl
import io
import os
import resource
import signal
import sys
import warnings

import numpy as np
import pytest
from support import runScript

from rlcompose import environment
from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors
from rlcompose.storage.files import FileInUse, replacing, writing
from rlcompose.storage.locks import locked


def test_a_console_that_lacks_a_letter_gets_an_escape(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert reportErrors(lambda: print("狼 ±", end="")) == 0
    with pytest.raises(SystemExit, match="0"):
        Parser("a → b").parse_args(["--help"])
    assert written.getvalue().startswith(b"\\u72fc \xb1")
    assert b"a \\u2192 b" in written.getvalue()


@pytest.mark.parametrize("length", [1, 100_000])
def test_a_full_disk_under_stdout_is_one_line_and_nothing_is_left_to_flush(capsys, monkeypatch, length):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr(sys, "stdout", full)
        assert reportErrors(lambda: print("a" * length)) == 1
    assert capsys.readouterr().err == "error: cannot write the output: No space left on device\n"


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("kind", ["pdf", "png", "svg"])
def test_a_full_disk_under_a_figure_is_one_line(tmp_path, capsys, kind):
    from matplotlib.figure import Figure

    (figure := Figure()).add_subplot().plot(np.random.default_rng(0).random(5000))

    def save():
        with replacing(tmp_path / f"a.{kind}") as partial:
            partial.symlink_to("/dev/full")
            figure.savefig(partial)

    assert (reportErrors(save), list(tmp_path.iterdir())) == (1, [])
    assert capsys.readouterr().err == f"error: cannot write {tmp_path}/a.{kind}: No space left on device\n"


def test_sigterm_during_an_export_leaves_nothing(tmp_path, capsys):
    def export():
        with replacing(tmp_path / "a.gif") as partial:
            partial.write_text("half")
            assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
            signal.raise_signal(signal.SIGTERM)

    assert (reportErrors(export), capsys.readouterr().err, list(tmp_path.iterdir())) == (143, "stopped\n", [])


def test_a_lack_of_memory_is_one_line_and_a_bug_keeps_its_traceback(capsys):
    assert reportErrors(lambda: np.empty(2**60, np.uint8)) == 1
    assert capsys.readouterr().err.startswith("error: out of memory")
    with pytest.raises(ZeroDivisionError), writing("a"):
        reportErrors(lambda: 1 / 0)


def test_a_limit_on_address_space_is_refused_before_any_work(tmp_path):
    limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
    done = runScript("exec/trainMADDPG.py", "bufferSize=2000", cwd=tmp_path, preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n"), "ulimit -v" in done.stderr) == (2, 1, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wait", [False, True])
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_disk_without_locks_is_refused_at_once(tmp_path, monkeypatch, number, wait):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", fail)
    (tmp_path / ".lock").write_text("a dead holder's")
    with pytest.raises(BadInput, match="has no locks"), locked(tmp_path / ".lock", wait=wait):
        pass


def test_a_file_that_windows_will_not_share_is_named_as_open(tmp_path, monkeypatch):
    (tmp_path / "a.csv").touch()
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(FileInUse, match="another program has it open"), writing(tmp_path / "a.csv"):
        raise PermissionError(errno.EACCES, "Permission denied")


@pytest.mark.filterwarnings("always")
def test_a_worlds_warning_is_one_line(capsys):
    reportErrors(lambda: warnings.warn_explicit("it drifts", UserWarning, environment.__file__, 1))
    assert capsys.readouterr().err == "warning: it drifts\n"
