import socket
from importlib.metadata import version

from console.launch import succession
from deployments.home import Home
from tests.support.install import Install


def test_the_help_and_the_version_are_keepwarms_and_not_djangos(tmp_path):
    install = Install(tmp_path)
    lines = install.run("--help").stdout.splitlines()
    listed = dict(line.split(maxsplit=1) for line in lines if line.startswith("  "))
    assert {"up", "backup", "reset-password", "apply", "batch"} <= listed.keys()
    assert not {"flush", "runserver"} & listed.keys()
    assert install.run("--version").stdout.strip() == version("keepwarm")


def test_systemd_is_told_once_the_console_is_ready(tmp_path, monkeypatch, settings):
    settings.HOME = Home.open(tmp_path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # Linux picks an abstract name, which begins with a NUL
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{systemd.getsockname()[1:].decode()}")
        succession.say_ready()
        assert systemd.recv(64, socket.MSG_DONTWAIT) == b"READY=1"
    succession.say_ready()
