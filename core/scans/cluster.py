"""Execution of runs on the workers of a Dask scheduler. socsim only connects to it, and opens no port."""

import copyreg
import io
import json
import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from ..compute.background_compile import disable_background_tasks
from ..errors import InputError, SocsimError
from ..modelling.inputs import InputPath
from ..modelling.loading import InputReference
from ..models.user_code import CodeHashes, compute_code_hashes, find_changed_modules, get_user_modules
from ..results.journal import RESUME_ADVICE
from ..results.provenance import release
from ..system_resources import get_usable_memory
from .isolation import ChildProcessPool
from .plan import Run
from .pools import MemoryBudget, Pool, compute_max_concurrent_runs
from .worker import BatchReport, BatchRunner, WorkerControl

try:
    import cloudpickle
    import dask.config
    import distributed
    from dask.utils import parse_timedelta
    from distributed.comm import CommClosedError, get_address_host_port
except ImportError:
    raise InputError("--scheduler needs Dask. Install socsim with its extra: socsim-explorer[cluster].") from None

CONNECT_TIMEOUT_SECONDS = 10  # unless Dask's configuration sets a timeout
_WORKER_POLL_SECONDS = 1.0
_PROCESS_BYTES = 3e8  # Python with numba, before any run
_TLS_SETTINGS = "distributed.comm.tls.ca-file, client.cert and client.key in Dask's configuration"
_LARGE_PAYLOAD_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
_log = logging.getLogger("socsim.cluster")
_setup_lock = Lock()  # `lru_cache` alone lets concurrent threads each compute the value


@dataclass(frozen=True)
class _WorkerSetup:
    """The data that a worker needs before its first run."""

    pickled_runner: bytes
    run_bytes: float
    isolated: bool = False


class ClusterPool(Pool):
    """A pool of Dask workers.

    Dask attributes a worker's death to every batch that it held. After Dask abandons a batch, runs therefore execute
    in child processes, so that only the fatal run fails.

    Parameters
    ----------
    scheduler
        Its address, or the path of its file.
    runner
        What all runs share.
    files
        The path and SHA-256 of each input file, from `describe_input_files`.
    run_bytes
        The memory that the largest run needs.
    """

    batch_seconds = 0.4

    def __init__(self, scheduler: str, runner: BatchRunner, files: dict[str, dict[str, str]], run_bytes: float) -> None:
        super().__init__()
        self._scheduler = scheduler
        inputs = [
            InputReference.create(key.partition("=")[0], file["path"], file["sha256"]) for key, file in files.items()
        ]
        self._setup = _WorkerSetup(_pickle_runner(replace(runner, inputs=inputs)), run_bytes)
        self._pickled_setup = pickle.dumps(self._setup)
        self._unisolated_futures: set[Future[BatchReport]] = set()  # pending, and able to kill a worker
        # Isolated, but submitted while an unisolated batch was pending
        self._exposed_futures: set[Future[BatchReport]] = set()
        self.workers, self._next_poll_time = 0, 0.0
        with ExitStack() as stack:
            for name in ("distributed", "distributed.client"):  # they log tracebacks for errors that are reported here
                logger = logging.getLogger(name)
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL)
            self._client = _connect_client(scheduler)
            stack.callback(self._client.close)
            self.executor = self._client.get_executor(pure=False)
            with self._translate_scheduler_errors():
                self._check_workers()
            self._exit_stack = stack.pop_all()

    def _check_workers(self) -> None:
        """Check the version and memory of the connected workers. Later workers check themselves before each batch."""

        def get_worker_info(dask_worker: "distributed.Worker") -> tuple[str, int | None]:
            from importlib import import_module  # nested, so that it is pickled by value for a worker without socsim

            return import_module("socsim.results.provenance").release(), dask_worker.memory_manager.memory_limit

        for address, response in self._client.run(get_worker_info, on_error="return").items():
            if not isinstance(response, OSError):  # OSError means that the worker has disconnected
                worker_version, memory = (None, None) if isinstance(response, Exception) else response
                _check_worker_version(address, worker_version, release())
                _check_memory(address, memory, self._setup.run_bytes)

    def submit(self, tasks: list[Run]) -> Future[BatchReport]:
        pickled = _pickle_tasks(tasks)  # otherwise Dask would traverse them for futures, and rebuild their containers
        with self._translate_scheduler_errors(), dask.config.set(_LARGE_PAYLOAD_CONFIG):
            future = self.executor.submit(
                work_on_batch, release(), self._pickled_setup, pickled, 3 * self.batch_seconds
            )
        if not self._setup.isolated:
            self._unisolated_futures.add(future)
        elif self._unisolated_futures:
            self._exposed_futures.add(future)
        return future

    def get_capacity(self) -> int:
        if time.monotonic() >= self._next_poll_time:
            with self._translate_scheduler_errors():
                self.workers = sum(self._client.nthreads().values())
            self._next_poll_time = time.monotonic() + _WORKER_POLL_SECONDS
            if not self.workers:
                _log.info("Waiting for workers to join %s.", self._scheduler)
        return 2 * max(self.workers, 1)

    def collect(self, future: Future[BatchReport], run_count: int) -> BatchReport:
        should_retry = future in self._unisolated_futures or future in self._exposed_futures
        self._unisolated_futures.discard(future)
        self._exposed_futures.discard(future)
        with self._translate_scheduler_errors():
            try:
                return future.result()
            except distributed.KilledWorker:
                if should_retry:
                    self._isolate()
                return [] if should_retry else ["Each worker that took this run died."] * run_count, float("inf")

    def _isolate(self) -> None:
        if not self._setup.isolated:
            _log.info("Workers keep dying. Runs now execute in separate processes, so that a fatal one fails alone.")
            self._setup = replace(self._setup, isolated=True)
            self._pickled_setup = pickle.dumps(self._setup)

    def close(self) -> None:
        with suppress(Exception), self._exit_stack:  # the scheduler may be gone
            super().close()

    @contextmanager
    def _translate_scheduler_errors(self) -> Iterator[None]:
        try:
            yield
        except SocsimError:
            raise
        except Exception as error:  # Dask raises bare Exceptions once its connection is gone
            raise SocsimError(
                f"The scheduler at {self._scheduler} failed or was lost ({type(error).__name__}). {RESUME_ADVICE}"
            ) from error


@dataclass(frozen=True)
class _VerifiedRunner:
    """Unpickles as its runner. Workers import the user's helper modules themselves, and may have other versions."""

    runner: BatchRunner

    def __reduce__(self) -> tuple[Any, ...]:
        return _verify_runner, (self.runner, compute_code_hashes(self.runner.model), sys.version_info[:2])


def _verify_runner(runner: BatchRunner, expected: CodeHashes, python_version: tuple[int, int]) -> BatchRunner:
    imported = {name: expected[name] for name in get_user_modules() if name in expected and name != "__main__"}
    same_python = python_version == sys.version_info[:2]
    if imported and (changed := find_changed_modules(imported, compute_code_hashes(runner.model), same_python)):
        raise SocsimError(f"It has another version of the module {', '.join(changed)}. Update it, and restart it")
    return runner


def _pickle_tasks(tasks: list[Run]) -> bytes:
    """Pickle runs with plain paths in place of their parsed input files, which each worker loads for itself."""
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer)
    pickler.dispatch_table = copyreg.dispatch_table | {InputPath: lambda path: (str, (str(path),))}
    pickler.dump(tasks)
    return buffer.getvalue()


def _pickle_runner(runner: BatchRunner) -> bytes:
    try:
        return cloudpickle.dumps(_VerifiedRunner(runner))
    except Exception as error:  # an object's own pickling may raise anything
        raise InputError(
            f"The model {runner.model.name} cannot be sent to the workers: {str(error).rstrip('.')}. Make that object "
            "inside the simulation, or import it from a module that the workers have, or scan without --scheduler."
        ) from None


class _Client(distributed.Client):
    def start(self, **options: Any) -> None:
        try:  # Dask's own timeout does not cover a server that accepts the connection but never responds
            super().start(**options, callback_timeout=1.2 * parse_timedelta(options["timeout"]))
        except Exception:
            self.close()  # closing during garbage collection can hang and print a traceback
            raise


def _connect_client(scheduler: str) -> "distributed.Client":
    address = (
        scheduler if ":" in scheduler and not Path(scheduler).is_file() else _read_scheduler_address(Path(scheduler))
    )
    key = "distributed.comm.timeouts.connect"
    configured = dask.config.get(key) != dask.config.get(key, config=dask.config.merge(*dask.config.defaults))
    try:
        if not 0 < get_address_host_port(address)[1] < 2**16:
            raise ValueError("a port is a number from 1 to 65535")
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot use the scheduler address {address}: {error}.") from None
    security, timeout = _load_security(address), dask.config.get(key) if configured else CONNECT_TIMEOUT_SECONDS
    try:
        return _Client(address, timeout=timeout, security=security, set_as_default=False, direct_to_workers=False)
    except Exception as error:  # a failed handshake raises one of several exception types
        if isinstance(error, OSError) and not isinstance(error, CommClosedError):
            message = f"Cannot reach a Dask scheduler at {address}. Is it running, and is that its port?"
        elif _is_encrypted(address):
            message = f"Cannot set up TLS with {address}. Does the scheduler use TLS? If so, check {_TLS_SETTINGS}."
        else:
            message = (
                f"No handshake with {address}. Is it a Dask scheduler? If it demands TLS, begin with tls:// instead."
            )
        raise SocsimError(message) from error


def _load_security(address: str) -> "distributed.Security":
    """Return Dask's configured TLS settings, after checking that they match `address`."""
    try:
        security = distributed.Security()
        has_certificate = security.get_connection_args("client")["ssl_context"] is not None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the certificates for TLS: {error}. Check {_TLS_SETTINGS}.") from None
    if _is_encrypted(address) and not has_certificate:
        raise InputError(f"The scheduler at {address} demands TLS. Set {_TLS_SETTINGS}.")
    if security.require_encryption and not _is_encrypted(address):
        raise InputError(
            f"Dask's configuration demands TLS (distributed.comm.require-encryption), but {address} is not encrypted. "
            "Start the scheduler with TLS, and give its tls:// address."
        )
    return security


def _is_encrypted(address: str) -> bool:
    scheme = address.rpartition("://")[0] or dask.config.get("distributed.comm.default-scheme")
    return scheme in ("tls", "wss")


def _read_scheduler_address(path: Path) -> str:
    try:
        return str(json.loads(path.read_bytes())["address"])
    except OSError as error:
        raise InputError(
            f"Cannot read the scheduler file {path}: {error.strerror}. An address looks like tcp://HOST:8786."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a Dask scheduler file.") from None


def _check_worker_version(worker: str, worker_version: str | None, client_version: str) -> None:
    if worker_version != client_version:
        has = f"socsim {worker_version}" if worker_version else "no socsim that it can load"
        raise SocsimError(
            f"The worker at {worker} has {has}, and this is version {client_version}. Install the same on both."
        )


def _check_memory(worker: str, limit: int | None, run_bytes: float) -> None:
    if limit and run_bytes > limit:
        raise InputError(
            f"A run needs about {run_bytes / 1e9:,.1f} GB of memory, and the worker at {worker} has "
            f"{limit / 1e9:,.1f} GB. Make the runs smaller, or the workers larger."
        )


def work_on_batch(client_version: str, pickled_setup: bytes, pickled_tasks: bytes, seconds: float) -> BatchReport:
    """Execute a batch on a worker. The name and the four arguments must not change, or version checks would fail."""
    address = distributed.get_worker().address
    _check_worker_version(address, release(), client_version)
    with _setup_lock:
        batch = _prepare_batch_function(address, pickled_setup)
    return batch(pickle.loads(pickled_tasks), seconds)


@lru_cache(maxsize=4)
def _prepare_batch_function(address: str, pickled_setup: bytes) -> Callable[[list[Run], float], BatchReport]:
    """Return the function that executes batches. It is cached so that a model pickled by value compiles once."""
    disable_background_tasks()  # the other workers use the cores and the memory
    setup, budget = pickle.loads(pickled_setup), _get_memory_budget(address)
    _check_memory(address, budget.bytes, setup.run_bytes)
    free_bytes = budget.bytes - _PROCESS_BYTES
    if setup.isolated:
        concurrent_run_count = min(
            distributed.get_worker().state.nthreads,
            compute_max_concurrent_runs(free_bytes, setup.run_bytes + _PROCESS_BYTES),
        )
        return ChildProcessPool(setup.pickled_runner, budget, Fraction(1, concurrent_run_count)).execute_batch
    try:
        runner = pickle.loads(setup.pickled_runner)
    except SocsimError as error:
        raise SocsimError(f"The worker at {address} cannot load the model. {error}.") from None
    except Exception as error:
        raise SocsimError(f"The worker at {address} cannot load the model: {type(error).__name__}: {error}.") from None

    try:
        runner.loaded_inputs  # noqa: B018 (a worker that sees other files stops the scan, before any run)
    except InputError as error:
        raise SocsimError(
            f"The worker at {address} does not see the same input files. {error} Put them on a shared disk."
        ) from None

    def execute_batch(tasks: list[Run], seconds: float) -> BatchReport:
        with budget.acquire(Fraction(1, compute_max_concurrent_runs(free_bytes, setup.run_bytes))):
            return runner.execute_batch(tasks, seconds, WorkerControl())

    return execute_batch


@cache
def _get_memory_budget(address: str) -> MemoryBudget:
    """Return the budget that all scans on a worker share. Dask's own limit ignores a batch job's control group."""
    return MemoryBudget(
        min(distributed.get_worker().memory_manager.memory_limit or get_usable_memory(), get_usable_memory())
    )
