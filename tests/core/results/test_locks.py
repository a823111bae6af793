"""Write locks, especially on file systems without a working `flock`."""

import errno
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import SoftFileLease
from relay_scans import read_rows, run_scan

from socsim.errors import InputError, SocsimError
from socsim.io.atomic_write import write_atomically
from socsim.results import locks
from socsim.results.locks import acquire_write_lock, replace_under_lock

fcntl = pytest.importorskip("fcntl")
LEASE_SECONDS = 0.6
OUTPUT_PATH, LOCK_PATH = Path("a.csv"), Path(".a.csv.lock")
PID_NAMESPACE = Path("/proc/self/ns/pid")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(locks, "LEASE_SECONDS", LEASE_SECONDS)


@pytest.fixture
def unsupported_flock(monkeypatch, request):
    def raise_unsupported(*arguments):
        code = getattr(request, "param", errno.ENOSYS)
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", raise_unsupported)


@pytest.fixture
def node_local_flock(monkeypatch):
    """Every call succeeds, as it does for writers on different nodes under Lustre's `localflock`."""
    monkeypatch.setattr(fcntl, "flock", lambda *arguments: None)


def build_lease_text(host, pid=1):
    """Return the lock file that a killed writer with this `host` and `pid` leaves behind."""
    with SoftFileLease("sample", lease_duration=locks.LEASE_SECONDS):
        text = Path("sample").read_text()
    return text.replace(f"host={socket.gethostname()}", f"host={host}").replace(f"pid={os.getpid()}\n", f"pid={pid}\n")


@pytest.mark.parametrize("unsupported_flock", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], indirect=True)
def test_without_locks_a_scan_runs_and_a_second_writer_is_refused(unsupported_flock, recwarn):
    with acquire_write_lock(OUTPUT_PATH):
        refused = run_scan("-o", OUTPUT_PATH)
    assert (refused.status, "Another socsim is writing" in refused.err) == (2, True)
    assert run_scan("-o", OUTPUT_PATH).status == 0
    assert sorted(os.listdir()) == ["a.csv", "a.csv.json"]  # noqa: PTH208
    assert not recwarn


def test_scan_killed_on_another_host_resumes(unsupported_flock, monkeypatch):
    with monkeypatch.context() as failing:
        failing.setenv("RELAY_FAILS_AT", "1.0")
        run_scan("x=0,1 -o", OUTPUT_PATH)
    LOCK_PATH.write_text(build_lease_text("node17"))
    outcome = run_scan("x=0,1 -o", OUTPUT_PATH)
    assert (outcome.status, "node17" in outcome.err, len(read_rows(OUTPUT_PATH)), LOCK_PATH.exists()) == (
        0,
        True,
        2,
        False,
    )


@pytest.mark.parametrize("file_system", ["unsupported_flock", "node_local_flock"])
def test_running_writer_on_another_host_keeps_its_lease(file_system, request, monkeypatch):
    request.getfixturevalue(file_system)
    with acquire_write_lock(OUTPUT_PATH), monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "node18")
        with pytest.raises(InputError, match="Another socsim is writing"), acquire_write_lock(OUTPUT_PATH):
            pass


def test_on_this_host_a_lease_lasts_as_long_as_its_process(unsupported_flock, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 8)
    LOCK_PATH.write_text(build_lease_text(socket.gethostname(), os.getpid()))  # never renewed, as after Ctrl-Z
    with pytest.raises(InputError, match="Another socsim is writing"), acquire_write_lock(OUTPUT_PATH):
        pass
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as dead:
        pass
    LOCK_PATH.write_text(build_lease_text(socket.gethostname(), dead.pid))
    outcome = run_scan("-o", OUTPUT_PATH)
    assert (outcome.status, "Waiting" in outcome.err) == (0, False)


def test_a_writer_that_lost_its_lease_is_stopped_and_leaves_the_new_one(unsupported_flock):
    other_lease = build_lease_text("node17")
    with pytest.raises(SocsimError, match="taken over"), acquire_write_lock(OUTPUT_PATH):
        LOCK_PATH.unlink()
        LOCK_PATH.write_text(other_lease)
        with replace_under_lock(OUTPUT_PATH, OUTPUT_PATH) as file:
            file.write(b"stale")
    assert (LOCK_PATH.read_text(), OUTPUT_PATH.exists()) == (other_lease, False)


def test_in_a_container_a_suspended_writer_keeps_its_lease(unsupported_flock, monkeypatch):
    stat = Path.stat
    monkeypatch.setattr(
        Path, "stat", lambda path, **options: stat(Path() if path == PID_NAMESPACE else path, **options)
    )
    LOCK_PATH.write_text(text := build_lease_text(socket.gethostname(), os.getpid()))  # never renewed
    with pytest.raises(InputError, match="Another socsim is writing"), acquire_write_lock(OUTPUT_PATH):
        pass
    assert LOCK_PATH.read_text() == text


def test_with_flock_a_suspended_writer_on_another_host_keeps_its_lease():
    LOCK_PATH.write_text(build_lease_text("node17"))
    with LOCK_PATH.open("r+b") as held, pytest.raises(InputError, match="Another socsim is writing"):
        fcntl.flock(held, fcntl.LOCK_EX)
        with acquire_write_lock(OUTPUT_PATH):
            pass


def test_after_a_takeover_the_previous_writer_cannot_append(node_local_flock):
    OUTPUT_PATH.write_text("header\n")
    LOCK_PATH.write_text(build_lease_text("node17"))
    with OUTPUT_PATH.open("ab", buffering=0) as previous_writer, acquire_write_lock(OUTPUT_PATH):
        previous_writer.write(b"stale row\n")
    assert OUTPUT_PATH.read_text() == "header\n"


@pytest.mark.parametrize("name", ["a.csv", "a.csv.json", ".a.csv.checkpoints/0.npz"])
def test_takeover_invalidates_the_previous_temporary_file(node_local_flock, name):
    Path(name).parent.mkdir(exist_ok=True)
    LOCK_PATH.write_text(build_lease_text("node17"))
    with pytest.raises(FileNotFoundError), write_atomically(Path(name)), acquire_write_lock(OUTPUT_PATH):
        pass
    assert not Path(name).exists()


@pytest.mark.parametrize("text", ["4242\nnode17\n", ""])
def test_unparsable_lock_file_is_named_in_the_error(unsupported_flock, text):
    LOCK_PATH.write_text(text)  # as release 0.2 leaves them
    outcome = run_scan("-o", OUTPUT_PATH)
    assert (outcome.status, f"delete {LOCK_PATH.resolve()}" in outcome.err) == (2, True)
    LOCK_PATH.unlink()
    assert run_scan("-o", OUTPUT_PATH).status == 0


def test_with_flock_an_empty_lock_file_of_release_0_3_is_removed():
    LOCK_PATH.touch()
    outcome = run_scan("-o", OUTPUT_PATH)
    assert (outcome.status, "Waiting" in outcome.err, LOCK_PATH.exists()) == (0, False, False)


def test_unreadable_lock_file_is_named_in_the_error():
    LOCK_PATH.mkdir()
    outcome = run_scan("-o", OUTPUT_PATH)
    assert (outcome.status, f"delete {LOCK_PATH.resolve()}" in outcome.err) == (2, True)


def test_an_unwritable_directory_is_refused_before_tempfile_could_retry_it(monkeypatch):
    """On Windows, `os.access` approves every directory, and `tempfile` retries a denied one 2**31 times."""
    open_descriptor = os.open

    def deny_creation(path, flags, *arguments, **options):
        if flags & os.O_CREAT:
            raise PermissionError(errno.EACCES, "Access is denied")
        return open_descriptor(path, flags, *arguments, **options)

    monkeypatch.setattr(os, "open", deny_creation)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **options: pytest.fail("tempfile was called."))
    outcome = run_scan("-o", OUTPUT_PATH)
    assert (outcome.status, "Cannot write a.csv: Access is denied" in outcome.err) == (2, True)
