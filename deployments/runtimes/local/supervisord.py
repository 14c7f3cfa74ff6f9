"""Runs supervisord so that a full disk costs it only its logs."""

from supervisor import loggers, supervisord  # type: ignore[import-untyped]

if __name__ == "__main__":
    # It would report a failed write to standard error, and die when that failed as well.
    loggers.Handler.handleError = lambda _: None
    supervisord.main()
