"""What everyday Python takes for granted works on each back end, and carries nothing from one call to the next."""

import shutil
from pathlib import Path

import pytest
from support.wheels import build_wheel

from capability import Resolver
from capability._model.errors import CapabilityError
from capability._sandbox import Grants

SETUP = "import concurrent.futures, multiprocessing as mp, multiprocessing.pool, shutil, sqlite3, subprocess, tempfile"
IN_ONE_PROCESS = {
    "thread pool": "with mp.pool.ThreadPool(2) as pool: emit(sum(pool.map(abs, [-21, 21])))",
    "locks": """
lock, again, event, queue = mp.Lock(), mp.RLock(), mp.Event(), mp.Queue()
with lock, again, again:
    assert not lock.acquire(timeout=0.01) and not event.wait(0.01)
    event.set(), queue.put(42)
assert lock.acquire(False) and event.wait()
emit(queue.get())
""",
    "shared value": "value = mp.Value('i', 41)\nwith value.get_lock(): value.value += 1\nemit(value.value)",
    "shared memory": """
from multiprocessing.shared_memory import SharedMemory
made = SharedMemory("block", create=True, size=8)
made.buf[0] = 42
opened = SharedMemory("block")
emit(opened.buf[0])
""",
    "temporary files": """
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile("w") as file:
    file.write("42"), file.flush(), os.posix_fallocate(file.fileno(), 0, 2)
    shutil.copy(file.name, folder + "/one"), shutil.copytree(folder, "copy"), shutil.move("copy/one", "two")
emit(int(open("two").read()))
""",
    "SQLite": """
writer, reader = sqlite3.connect("data"), sqlite3.connect("data")
assert writer.execute("pragma journal_mode=wal").fetchone() == ("wal",)
writer.executescript("create table t(n); insert into t values (42); vacuum")
emit(reader.execute("select n from t").fetchone()[0])
""",
}
IN_SEVERAL = {
    "pool": "with mp.Pool() as pool: emit(sum(pool.map(abs, [-21, 21])))",
    "spawned pool": "with mp.get_context('spawn').Pool(1) as pool: emit(pool.apply(abs, [-42]))",
    "executor": "with concurrent.futures.ProcessPoolExecutor(2) as pool: emit(pool.submit(abs, -42).result())",
    "shared value": """
value = mp.Value("i")
child = mp.Process(target=setattr, args=[value, "value", 42])
child.start(), child.join(), emit(value.value)
""",
    "python": "emit(int(subprocess.check_output([sys.executable, '-m', 'answer'])))",
}
NATIVE_THREAD = """
import ctypes
libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
work = (ctypes.c_long * 8)()
libc.sem_init(work, 0, 0)
libc.pthread_create(ctypes.byref(thread), None, libc.sem_wait, work)
"""


def ask(worker, source):
    return list(worker.ask(source, seconds=20))


def test_locks_shared_memory_temporary_files_and_databases_work_again_and_again(worker):
    starts = []
    warm = worker(SETUP, before_start=lambda: starts.append(1))
    for name, source in [*IN_ONE_PROCESS.items()] * 2:
        assert ask(warm, source) == [42], name
    assert starts == [1]


@pytest.mark.parametrize("granted", [False, True])
def test_processes_start_or_the_error_says_why_not(worker, backend, tmp_path, granted):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/answer.py").write_text("print(42)")
    warm = worker(SETUP, paths=[tmp_path / "site"], grants=Grants(read=(tmp_path / "site",) * granted))
    for name, source in IN_SEVERAL.items():
        if backend == "landlock":
            with pytest.raises(CapabilityError, match=r"landlock mode cannot start processes.*Use threads"):
                ask(warm, source)
        else:
            assert ask(warm, source) == [42], name
    with pytest.raises(CapabilityError, match=r"64 threads and processes|cannot start processes"):
        ask(warm, "for _ in range(100): os.fork() or time.sleep(60)")


def test_a_lock_made_at_import_is_free_in_every_call(worker):
    warm = worker("import multiprocessing; lock = multiprocessing.Lock()")
    assert [ask(warm, "emit(lock.acquire(False))") for _ in range(2)] == [[True], [True]]


def test_a_native_thread_started_at_import_is_there_in_every_call(worker):
    warm = worker(NATIVE_THREAD)
    source = "emit(libc.pthread_tryjoin_np(thread, None) != 0); libc.sem_post(work); libc.pthread_join(thread, None)"
    assert [ask(warm, source) for _ in range(2)] == [[True], [True]]


def test_a_program_that_a_wheel_ships_is_found_and_runs(backend, tmp_path):
    source = "import subprocess\ndef shout(word):\n    return subprocess.check_output(['shouter', word], text=True)"
    files = {"loud/__init__.py": source, "loud-1.0.data/scripts/shouter": Path(shutil.which("echo")).read_bytes()}
    wheel = build_wheel(tmp_path, "loud", files)
    with Resolver() as resolver:
        done = resolver.need("shout", packages=[str(wheel)], symbol="shout", input=["a"], execute=True, approved=True)
    if backend == "landlock":
        assert "landlock mode cannot start processes" in done.error.message
    else:
        assert done.result == "a\n", done.document()


@pytest.mark.parametrize("backend", ["docker", "namespaces"], indirect=True)
def test_a_pool_runs_a_scripts_own_function_however_it_starts(backend):
    top = "import getpass, multiprocessing as mp\ndef square(n): return n * n\n"
    work = "    with mp.get_context(%r).Pool(2) as pool: print(getpass.getuser(), pool.map(square, [2, 3]))"
    scripts = [f"{top}def run():\n{work % method}" for method in ("fork", "spawn")]
    scripts += [f"{top}if __name__ == '__main__':\n{work % 'forkserver'}", f"{top}mp.Manager()"]
    with Resolver() as resolver:
        *pools, managed = (
            resolver.need("square", script=one, input=[], execute=True, approved=True) for one in scripts
        )
    assert [done.result or done.stdout for done in pools] == ["nobody [4, 9]\n"] * 3
    assert "listens on a socket" in managed.error.message


@pytest.mark.parametrize("backend", ["docker", "namespaces"], indirect=True)
def test_a_wheels_python_commands_start_by_name(backend, tmp_path):
    main = "import sys\ndef main(): print(sys.argv[1].upper())"
    files = {"loud/__init__.py": main, "loud-1.0.data/scripts/yell": "#!python\nimport loud\nloud.main()"}
    wheel = build_wheel(tmp_path, "loud", files, scripts={"shout": "loud:main"})
    script = "import subprocess\n[subprocess.check_output([name, 'a'], text=True) for name in ('shout', 'yell')]"
    with Resolver() as resolver:
        done = resolver.need("shout", script=script, packages=[str(wheel)], execute=True, approved=True)
    assert done.result == ["A\n", "A\n"], done.error
