"""`python -m capability` in a fork of a process that has done the imports, which are half of a short command's time.

The tests of start-up, installing, serving and the manual start real interpreters.
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module

IMPORTED = ("click", "httpx", "jsonschema", "capability._session.session", "capability_binders.pypi")
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "SSL_")


def _at_start(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


@contextmanager
def serving(usual_env):
    """Yields `run(words, stdin, cwd, env)`, which gives the exit code, standard output and standard error."""

    def run(words, stdin, cwd, env):
        if _at_start(env) != _at_start(usual_env):
            command = [sys.executable, "-m", "capability", *words]
            done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=cwd, env=env)
            return done.returncode, done.stdout, done.stderr
        os.umask(umask := os.umask(0o022))
        request = {"words": words, "cwd": os.path.realpath(cwd or "."), "env": env, "umask": umask}
        (given, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
        with socket.socket(socket.AF_UNIX) as connection, ThreadPoolExecutor(3) as pool:
            connection.connect(address)
            socket.send_fds(connection, [b" "], [given, stdout, stderr])
            for theirs in (given, stdout, stderr):
                os.close(theirs)
            connection.sendall(json.dumps(request, default=os.fspath).encode() + b"\n")
            pool.submit(_write, to_stdin, stdin)
            outputs = list(pool.map(_read, (from_stdout, from_stderr)))
            return int(connection.recv(16)), *outputs

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, env=usual_env, pass_fds=[listener.fileno()], cwd="/", **pipes):
            listener.close()
            yield run


def _write(descriptor, text):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "w") as stream:
        stream.write(text)


def _read(descriptor):
    with os.fdopen(descriptor) as stream:
        return stream.read()


def _next_command(listener):
    """Returns only in a process that is to run a command. Its parent waits for it, and reports its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as connection:
            if os.fork():
                continue
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            descriptors = socket.recv_fds(connection, 1, 3)[1]
            with connection.makefile() as lines:
                request = json.loads(lines.readline())
            if not (child := os.fork()):
                return request, descriptors
            for descriptor in descriptors:
                os.close(descriptor)
            connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            os._exit(0)
    os._exit(0)


if __name__ == "__main__":
    for module in IMPORTED:
        import_module(module)
    gc.freeze()  # or each fork's collections would copy every page
    request, descriptors = _next_command(socket.socket(fileno=int(sys.argv[1])))
    for standard, descriptor in enumerate(descriptors):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.umask(request["umask"])
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.path.insert(0, request["cwd"])
    sys.argv[1:] = request["words"]
    runpy.run_module("capability", run_name="__main__", alter_sys=True)
