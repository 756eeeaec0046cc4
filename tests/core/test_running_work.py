import contextlib
import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hoplearn as hl
from hoplearn.core.files import replacing
from hoplearn.core.memory import require_memory
from hoplearn.core.native import SharedContext
from hoplearn.core.notes import collect_notes, note
from hoplearn.core.parallel import as_finished, parallel_map
from hoplearn.core.progress import ANNOUNCES_COMPILING, printable
from hoplearn.core.streams import new_stream, random_below
from hoplearn.core.threads import resolve_jobs, run_ranges, run_threads


@pytest.mark.parametrize("threads", [1, 3])
def test_ranges_cover_the_count_in_order(threads):
    assert run_ranges(lambda *ends: ends, 7, threads, 3) == [(0, 3), (3, 6), (6, 7)]
    assert run_ranges(lambda *ends: ends, 0, threads, 3) == []


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_threads(lambda number: 1 / number, [3, 2, 1, 0, 4], 3)


def test_work_on_threads_may_use_threads_itself():
    assert run_threads(lambda n: sum(run_threads(abs, range(n), 2)), [3, 4, 5], 2) == [3, 6, 10]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_after_a_fork():
    run_threads(abs, [-1, -2], 2)
    with multiprocessing.get_context("fork").Pool(1, signal.signal, (signal.SIGTERM, signal.SIG_DFL)) as pool:
        assert pool.apply_async(run_threads, (abs, [-1, -2], 2)).get(timeout=60) == [1, 2]


def squares_and_threads():
    return parallel_map(np.square, [2, 3], n_jobs=2), resolve_jobs(None), resolve_jobs(3)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_does_its_own_jobs_on_one_thread(monkeypatch):
    monkeypatch.setattr("hoplearn.core.threads._cores", lambda: 8)
    assert squares_and_threads() == ([4, 9], 8, 3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(squares_and_threads).result(timeout=60) == ([4, 9], 1, 3)


def test_finished_jobs_come_with_their_positions():
    assert sorted(as_finished(abs, [-5, -7, -6], n_jobs=2)) == [(0, 5), (1, 7), (2, 6)]


def test_a_worker_that_dies_is_a_clear_error():
    with pytest.raises(hl.InputError, match="worker process died"):
        parallel_map(os._exit, [1, 1], n_jobs=2)


def test_a_shared_context_lasts_from_the_first_entry_to_the_last_exit():
    events = []

    @contextlib.contextmanager
    def setting():
        events.append("set")
        yield
        events.append("restored")

    shared = SharedContext(setting)
    with contextlib.ExitStack() as later:
        with shared:
            later.enter_context(shared)
        assert events == ["set"]
    assert events == ["set", "restored"]


def test_notes_do_not_cross_threads():
    both_collecting = threading.Barrier(2, timeout=60)

    def collect(sentence):
        with collect_notes() as notes:
            both_collecting.wait()
            note(sentence)
            both_collecting.wait()
        return notes

    assert run_threads(collect, ["one", "two"], 2) == [["one"], ["two"]]


@pytest.mark.parametrize("jobs", [0, 1.5, "2", 10**6])
def test_bad_thread_counts_are_refused(jobs):
    with pytest.raises(hl.InputError, match="n_jobs"):
        resolve_jobs(jobs)


def test_streams_are_uniform_and_differ_by_key():
    first, second = (
        [random_below(stream, 4) for _ in range(4000)] for stream in (new_stream(0, 0), new_stream(0, 1))
    )
    assert np.abs(np.bincount(first) - 1000).max() < 100
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06


def test_an_interrupted_write_changes_nothing(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_private_file_stays_private(tmp_path):
    target = tmp_path / "out.csv"
    target.touch(mode=0o600)
    with replacing(target) as temporary:
        temporary.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_job_too_large_is_refused_with_its_estimate():
    with pytest.raises(hl.InputError, match=r"needs about 9,000,000\.0 GB"):
        require_memory(9e15, "This", "Do less.")


def test_terminal_escapes_are_spelled_out():
    assert printable("a\x1b[2J\n[red]北") == "a\\x1b[2J\\n[red]北"


def test_kernels_load_from_disk_until_one_that_they_call_changes(tmp_path):
    start = "from hoplearn.core.compiled import kernel\n"
    (tmp_path / "outer.py").write_text(start + "from inner import g\n@kernel\ndef f(): return g()\n")
    script = "from outer import f; print(f(), sum(f.stats.cache_hits.values()))"

    def run(value):
        (tmp_path / "inner.py").write_text(start + f"@kernel\ndef g(): return {value}\n")
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_compiling_is_announced_once_and_loading_never(tmp_path, monkeypatch, capsys):
    (tmp_path / "told.py").write_text(
        "from hoplearn.core.compiled import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for announcements in (1, 0):
        ANNOUNCES_COMPILING.set()
        twice = importlib.import_module("told").twice
        del sys.modules["told"]
        assert (twice(3), twice(0.25)) == (6, 0.5)
        assert capsys.readouterr().err.count("Compiling") == announcements
    ANNOUNCES_COMPILING.clear()


def test_kernels_work_with_no_writable_folder():
    script = "from hoplearn.core.streams import scramble; print(scramble(0))"
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ | nowhere).strip() == b"0"


def test_a_cache_that_names_a_removed_type_is_compiled_again(tmp_path):
    source = (
        "from collections import namedtuple\nfrom hoplearn.core.compiled import kernel\n"
        "{0} = namedtuple('{0}', 'x')\nfirst = kernel(lambda given: given.x)\nprint(first({0}(7)))\n"
    )
    for name in ("Old", "Newer"):
        (tmp_path / "upgraded.py").write_text(source.format(name))
        assert subprocess.check_output([sys.executable, "upgraded.py"], cwd=tmp_path, text=True) == "7\n"


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["empty", "cut", "zeroed", "one bit", "swapped", "a folder"])
def test_a_damaged_cache_is_compiled_again(ending, damage, tmp_path, monkeypatch):
    (tmp_path / "cached.py").write_text(
        "from hoplearn.core.compiled import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def run():
        twice = importlib.import_module("cached").twice
        del sys.modules["cached"]
        assert (twice(3), twice(0.25)) == (6, 0.5)
        return Path(twice.stats.cache_path), sum(twice.stats.cache_hits.values())

    files = sorted(run()[0].glob(f"cached.*.{ending}"))
    data = files[0].read_bytes()
    half = len(data) // 2
    files[0].unlink()
    if damage == "a folder":  # It can be neither read nor replaced.
        files[0].mkdir()
        assert run()[1] < 2
        return
    changes = {
        "empty": b"",
        "cut": data[:half],
        "zeroed": data[:half] + bytes(len(data) - half),
        "one bit": data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :],
        "swapped": next(files[0].parent.glob("cached.*.2.nbc")).read_bytes(),
    }
    files[0].write_bytes(changes[damage])
    run()
    assert run()[1] == 2


def test_a_disabled_compiler_is_named():
    script = "import hoplearn; hoplearn.DeepWalk"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    outcome = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert outcome.stderr.strip().endswith("Unset NUMBA_DISABLE_JIT.")
