import pytest

from deployments.reconciler.causes import cause_in

CORE = "(EngineCore pid=7) ERROR 01-02 10:00:00 [core.py:1] "
API = "(APIServer pid=5) "


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            [
                f"{CORE}Traceback (most recent call last):",
                f"{CORE}    raise ValueError(message)",
                f"{CORE}torch.OutOfMemoryError: CUDA out of memory.",
                f"{API}RuntimeError: Engine core initialization failed. See root cause above.",
                "The engine ended with status 1.",
            ],
            "torch.OutOfMemoryError: CUDA out of memory.",
        ),
        (
            [
                f"{API}ValidationError: 1 validation error for ModelConfig",
                f"{API}  Value error, too long [type=value_error, input_value=...]",
            ],
            "ValidationError: 1 validation error for ModelConfig Value error, too long",
        ),
        (["usage: server", "server.py: error: bad --seed"], "error: bad --seed"),
        (["KeyError: 'long ago'", "The engine ended on signal 9."], "It was killed"),
        (["Loading", "Illegal instruction"], "Its last output was: Illegal instruction"),
        (["Loading", "\0\0Bus error"], "Its last output was: Bus error"),
        (
            ["(EngineCore pid=7) WARNING 01-02 10:00:00 Fell back. Exception: no oneDNN", "Bye"],
            "Its last output was: Bye",
        ),
        (["INFO: Shutting down", "The engine ended with status 0."], "Its engine core ended"),
        ([], "It left no output."),
    ],
)
def test_the_cause_is_the_first_failure_and_not_its_echo(lines, cause):
    assert cause_in("\n".join(lines)).startswith(cause)
