"""vLLM's API server, ending with the launcher that started it."""

import logging
import os
import sys
import threading

import psutil

from inference.life import Life, end_descendants, unlink_shared_memory


def _end_with_launcher(life: Life) -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the launcher's end of the pipe closes
    unlink_shared_memory([psutil.Process()])
    end_descendants(life.config)
    os._exit(1)


def _says_something(record: logging.LogRecord) -> bool:
    """vLLM logs this traceback at ordinary stops too, and it never holds a cause."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "EngineDeadError")


def _fail_aborted_answers() -> None:
    """An answer that a stop cut short would otherwise pass for whole if it had called a tool."""
    from vllm.entrypoints.generate.base.serving import GenerateBaseServing

    check = GenerateBaseServing._raise_if_error

    def raise_if_unfinished(serving: object, finish_reason: str | None, request_id: str) -> None:
        check(serving, "error" if finish_reason == "abort" else finish_reason, request_id)

    GenerateBaseServing._raise_if_error = raise_if_unfinished


def _amend_core() -> None:
    from inference.engine.grammars import keep_grammars_apart

    keep_grammars_apart()


def main() -> None:
    threading.Thread(target=_end_with_launcher, args=[Life.current()], daemon=True).start()
    # Imported late: it takes many seconds, in which the launcher may be killed.
    from vllm.entrypoints.launchers.api_server import entry

    from inference.engine.images import guard_images

    logging.getLogger("vllm.v1.engine.async_llm").addFilter(_says_something)
    _fail_aborted_answers()
    guard_images()
    _amend_core()  # for a core that is forked
    entry.main()


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__":  # as one that is spawned imports this module
    _amend_core()
