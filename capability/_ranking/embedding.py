"""The embedding model: fetched once, checked against pinned hashes, and run on the CPU."""

import contextlib
import hashlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._ranking import adapter
from capability._system import disk, watch
from capability._system.settings import Settings

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DIMENSIONS = 384
SCALE = 360  # a unit vector's components, times this, fit a signed byte

_TOKENIZER = ("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0")
_WEIGHTS = ("onnx/model_quantized.onnx", 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1")
_TOKENS, _TOKEN_TABLE_AT = 30_522, 288_599  # where that very file has a row of bytes for each token; 128 stands for 0
_HUB = "https://huggingface.co"
_CONNECT_SECONDS, _SILENT_SECONDS = 5, 30
_RETRY_SECONDS = 600
_THREADS = min(4, os.cpu_count() or 1)


Views = tuple[str, ...]


class NoModel(Exception):
    """The model can't be used; the text says why."""


def has_runtime() -> bool:
    """Whether what runs the model is installed. It is left out on systems for which it has no wheel."""
    return find_spec("onnxruntime") is not None


@contextlib.contextmanager
def patiently(lock: threading.Lock) -> Iterator[None]:
    """Hold a lock that another thread may keep for long, staying cancellable meanwhile."""
    while not lock.acquire(timeout=0.2):
        watch.checkpoint()
    try:
        yield
    finally:
        lock.release()


class Embedder:
    """Turns texts into vectors of signed bytes. Nothing is imported or fetched until the first one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.cache / "ranking" / "model"
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None
        self._token_table: Any = None
        self._failure = ("", 0.0)

    @property
    def loaded(self) -> bool:
        """Whether the next text can be embedded without fail."""
        return self._loaded is not None

    def load(self) -> tuple[Any, Any]:
        """The tokenizer and the network. Raises NoModel, and after a failure does so at once for a while."""
        with patiently(self._lock):
            if (loaded := self._loaded) is None:  # `close` takes no lock
                reason, until = self._failure
                if time.monotonic() < until:
                    raise NoModel(reason)
                try:
                    if not has_runtime():  # so there is no use in downloading the model
                        raise NoModel("onnxruntime is not installed, and `cap doctor` says what that costs")
                    loaded = self._loaded = _start(self._file(*_TOKENIZER), self._file(*_WEIGHTS))
                except NoModel as error:
                    self._failure = (str(error), time.monotonic() + _RETRY_SECONDS)
                    raise
            return loaded

    def embed(self, texts: Sequence[Views]) -> list[bytes]:
        """One vector for each text: the mean over its views. Raises NoModel."""
        run = partial(_run, *self.load())
        vector = partial(_mean, lambda view: run(view).mean(axis=0))
        if len(texts) < 2 * _THREADS:
            return list(map(vector, texts))
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(vector, texts))

    def embed_requests(self, texts: Sequence[Views]) -> list[bytes]:
        """Like `embed`, but through the adapter: each is compared with what might serve it."""
        return [_mean(lambda view: adapter.adapted(self.states(view), adapter.fitted()), text) for text in texts]

    def states(self, text: str) -> Any:
        """The network's output, a row for each token. Raises NoModel."""
        return _run(*self.load(), text)

    def sketch(self, texts: Sequence[Views]) -> list[bytes]:
        """Like `embed`, but rough and a hundred times faster: the mean of what the network would be fed."""
        import numpy as np

        (tokenizer, _), table = self.load(), self._token_table
        if table is None:
            table = np.fromfile(self._file(*_WEIGHTS), np.uint8, _TOKENS * DIMENSIONS, offset=_TOKEN_TABLE_AT)
            table = self._token_table = (table ^ 128).view(np.int8).reshape(_TOKENS, DIMENSIONS)

        def read(view: str) -> Any:
            ids = tokenizer.encode(view, padding=None).ids
            return table[ids[1:-1] or ids].sum(axis=0, dtype=np.int32)  # without the marks for its start and end

        return [_mean(read, text) for text in texts]

    def close(self) -> None:
        """Free the network's memory."""
        self._loaded = self._token_table = None

    def _file(self, name: str, size: int, sha256: str) -> Path:
        path = self._folder / Path(name).name
        with contextlib.suppress(OSError), path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == sha256:
                return path
        if self._settings.offline:
            raise NoModel("the embedding model is not in the cache and CAPABILITY_OFFLINE is set")
        environ = self._settings.environ
        if environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
            raise NoModel("the embedding model is not in the cache and HF_HUB_OFFLINE is set")
        endpoint = (environ.get("HF_ENDPOINT") or _HUB).rstrip("/")
        # Every `cap need` is a new process, and each would otherwise wait for the same dead network.
        marker = self._folder / f"failed-{hashlib.sha256(endpoint.encode()).hexdigest()[:12]}"
        with contextlib.suppress(OSError):
            if 0 <= time.time() - marker.stat().st_mtime < _RETRY_SECONDS:
                raise NoModel(marker.read_text("utf-8", "replace"))
        try:
            disk.write_bytes(path, _download(f"{endpoint}/{REPOSITORY}/resolve/{REVISION}/{name}", size, sha256))
        except CapabilityError as error:
            raise NoModel(f"the embedding model could not be saved ({error.code})") from None
        except NoModel as error:
            with contextlib.suppress(CapabilityError):
                disk.write_bytes(marker, str(error).encode())
            raise
        return path


def _download(url: str, size: int, sha256: str) -> bytes:
    import httpx

    from capability._system import http

    watch.report(f"Downloading the ranking model, once: {Path(url).name} ({size / 1e6:.1f} MB)")
    data, deadline = bytearray(), time.monotonic() + limits.FETCH_SECONDS
    try:
        timeout = httpx.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS)
        with httpx.stream("GET", url, timeout=timeout, follow_redirects=True, verify=http.trust(os.environ)) as reply:
            if reply.status_code != 200:
                raise NoModel(f"the embedding model could not be downloaded (HTTP {reply.status_code})")
            for chunk in reply.iter_bytes():
                data += chunk
                watch.checkpoint()
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(data) > size:
                    break
                if len(data) % (4 * limits.MIB) < len(chunk) < len(data):
                    watch.report(f"Downloading the ranking model: {len(data) / size:.0%}")
    except NoModel:
        raise
    except Exception as error:  # a bad address, proxy, certificate and connection share no base class
        raise NoModel(f"the embedding model could not be downloaded ({type(error).__name__})") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise NoModel("the downloaded embedding model did not match its pinned hash")
    return bytes(data)


def _start(tokenizer: Path, weights: Path) -> tuple[Any, Any]:
    # Its official builds make a device id and upload events unless this is set before they are imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()  # for an application that imported it first
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # its own pools spin while idle
        options.log_severity_level = 3
        network = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        return Tokenizer.from_file(str(tokenizer)).compile(), network
    except Exception as error:  # native libraries, whose errors derive from Exception directly
        raise NoModel(f"the embedding model could not be loaded ({type(error).__name__})") from None


def _run(tokenizer: Any, network: Any, view: str) -> Any:
    import numpy as np

    # One view a run: the network quantizes over its whole batch, so neighbours would change a text's vector.
    ids = np.array([tokenizer.encode(view, padding=None).ids], dtype=np.int64)
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return network.run(None, feed)[0][0]


def _mean(read: Callable[[str], Any], views: Views) -> bytes:
    import numpy as np

    total = np.zeros(DIMENSIONS)
    for view, count in Counter(views).items():
        direction = read(view)
        total += count * direction / np.linalg.norm(direction)
    return np.rint(total * SCALE / np.linalg.norm(total)).clip(-127, 127).astype(np.int8).tobytes()
