"""One `concurrent.futures` interface to this process, to local worker processes and to a Dask cluster."""

import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import joblib
import psutil
from jax.errors import JaxRuntimeError
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from qapbench.errors import UserError
from qapbench.solvers.accelerator import get_gpu_memory

Result = TypeVar("Result")

_MAX_PENDING_CLUSTER_TASKS = 2048  # a job queue may start many workers at any time
_GPU_PROCESS_COUNT = 2  # they share the GPU, so that one compiles while the other runs
_GPU_VARIABLES = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.45"}
_PARENT_POLL_SECONDS = 0.5
_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_MEMORY_ADVICE = "Finished tasks are stored; run the command again with fewer workers or more memory"


@dataclass(frozen=True)
class BoundedExecutor:
    """An executor, and the number of unfinished tasks that keeps its workers busy."""

    executor: Executor
    max_pending: int
    client: Any = None  # of a Dask cluster

    def map_unordered(self, function: Callable[..., Result], arguments: Iterable[tuple]) -> Iterator[Result]:
        """Yield `function(*item)` for each item of `arguments`, in order of completion.

        `arguments` is consumed lazily: at most `max_pending` tasks are submitted and not yet yielded.
        """
        pending: set[Future[Result]] = set()
        for item in arguments:
            pending.add(self.executor.submit(function, *item))
            yield from _pop_results(pending, block=len(pending) >= self.max_pending)
        while pending:
            yield from _pop_results(pending, block=True)


@contextmanager
def open_executor(worker_count: int, scheduler: str | None = None) -> Iterator[BoundedExecutor]:
    """Open the Dask cluster at `scheduler`, or else `worker_count` processes; one worker is this process.

    Leaving the block cancels unfinished tasks.

    Raises:
        UserError: A task ran out of memory, a worker was killed, or the scheduler was lost.
    """
    try:
        if scheduler:
            with _open_cluster(scheduler) as client:
                yield BoundedExecutor(client.get_executor(pure=False), _MAX_PENDING_CLUSTER_TASKS, client)
        elif worker_count > 1:
            with _open_processes(worker_count, {"JAX_PLATFORMS": "cpu"}) as executor:
                yield BoundedExecutor(executor, 2 * worker_count)
        else:
            yield BoundedExecutor(_SynchronousExecutor(), 1)
    except (MemoryError, JaxRuntimeError) as error:
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            raise UserError(f"a worker ran out of memory. {_MEMORY_ADVICE}") from error
        raise


@contextmanager
def open_gpu_executor(cpu_executor: BoundedExecutor) -> Iterator[tuple[Executor, int | None]]:
    """Open the workers for batches, with the bytes of GPU memory that each has, or None if there is no GPU.

    On a cluster these are the workers that have a GPU once the first worker has joined.
    """
    if client := cpu_executor.client:
        client.wait_for_workers(1)
        memory = {address: size for address, size in client.run(get_gpu_memory).items() if size}
        executor = client.get_executor(pure=False, workers=list(memory) or None)
        yield executor, min(memory.values(), default=None)
    else:
        with _open_processes(_GPU_PROCESS_COUNT, _GPU_VARIABLES) as executor:
            yield executor, executor.submit(get_gpu_memory).result()


def _pop_results(pending: set[Future[Result]], *, block: bool) -> Iterator[Result]:
    """Remove the finished futures from `pending` and yield their results, with any failure last."""
    finished, _ = wait(pending, timeout=None if block else 0, return_when=FIRST_COMPLETED)
    pending -= finished
    for future in sorted(finished, key=lambda future: future.exception() is not None):
        yield future.result()


class _SynchronousExecutor(Executor):
    def submit(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(function(*args, **kwargs))
        return future


@contextmanager
def _open_processes(worker_count: int, variables: dict[str, str]) -> Iterator[Executor]:
    # loky treats the growing set of compiled programs as a leak and restarts the worker, which bounds its
    # memory. No task is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    thread_count = str(max(joblib.cpu_count() // worker_count, 1))
    environment = {name: os.environ.get(name, thread_count) for name in _THREAD_COUNT_VARIABLES}
    executor = ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),), env=environment | variables
    )
    try:
        yield executor
    except BrokenProcessPool as error:
        raise UserError(
            f"a worker process was killed, most likely because it ran out of memory. {_MEMORY_ADVICE}"
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


def _initialize_worker(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent process, and exit once the parent has exited, even by SIGKILL."""

    def exit_with_parent() -> None:
        while (parent := psutil.Process().parent()) and parent.pid == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def _open_cluster(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UserError("a Dask scheduler needs the extra: pip install '.[cluster]'") from None
    # The client logs tracebacks when it loses the scheduler, which is reported below.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with Client(address, set_as_default=False) as client:
        if not client.nthreads():
            print(f"waiting for workers to join the scheduler at {address}", file=sys.stderr)
        try:
            yield client
        except KilledWorker as error:
            raise UserError(
                "every Dask worker that ran one of the tasks was killed, most likely because it ran out of "
                f"memory. {_MEMORY_ADVICE}"
            ) from error
        except CancelledError as error:
            raise UserError(
                f"the Dask scheduler at {address} stopped or cancelled the tasks. Finished tasks are stored"
            ) from error
