from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "console"

    def ready(self) -> None:
        # Binds the tasks of deployments to this home's broker.
        import console.celery  # noqa: F401
