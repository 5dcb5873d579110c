"""Running a function in a forked child, so that state it initialises, such as CUDA, stays out of this process."""

import multiprocessing
import pickle
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

from brdemo.errors import BrdemoError
from brdemo.utils.progress import ProgressCallback

POLL_SECONDS = 0.2


def run_in_fork[T](function: Callable[[ProgressCallback], T], stage: str, progress: ProgressCallback) -> T:
    """Return the result of `function(progress)`, computed in a forked child, or raise its exception.

    `stage` names the job until the child first reports progress. If `progress` raises, the child is killed.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run_child, args=(function, receiver, sender), daemon=True)
    child.start()
    sender.close()
    last_report = (stage, 0.0, 0.0)
    try:
        while True:
            progress(*last_report)
            # A child forked by another thread may have inherited `sender`, so EOF cannot be relied on.
            was_alive = child.is_alive()
            if not receiver.poll(POLL_SECONDS):
                if was_alive:
                    continue
                raise EOFError
            match pickle.loads(receiver.recv_bytes()):
                case "progress", report:
                    last_report = report
                case "result", result:
                    return result
                case "error", error:
                    raise error
    except EOFError:
        raise BrdemoError(f"{stage} was killed by the operating system, perhaps for lack of memory.") from None
    finally:
        child.kill()
        child.join()
        receiver.close()


def _run_child[T](function: Callable[[ProgressCallback], T], receiver: Connection, sender: Connection) -> None:
    receiver.close()  # Once the parent has exited, the next send then fails and ends this process.

    def send_message(kind: str, payload: object) -> None:
        # `Connection.send` would use torch's reducers, which move tensors to shared memory.
        sender.send_bytes(pickle.dumps((kind, payload)))

    # The forking thread would wait forever for OpenMP workers that do not survive a fork. A new thread starts new ones.
    with ThreadPoolExecutor(1) as pool:
        try:
            send_message("result", pool.submit(function, lambda *report: send_message("progress", report)).result())
        except BrdemoError as error:
            send_message("error", error)
        except Exception:
            send_message("error", RuntimeError(traceback.format_exc()))
