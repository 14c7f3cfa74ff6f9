import json

from tests.support.waiting import wait_for


def test_after_several_crashes_the_first_and_the_previous_run_can_be_read(install):
    def set_engine(**settings):
        (model / "draft").write_text(json.dumps(settings))
        (model / "draft").replace(model / "standin.json")

    def lines(**query):
        return install.api.get("crashy/pods/crashy-1/log/lines/", params=query).json()["lines"]

    model = install.model("crashy")
    service = install.deploy("crashy")
    service.wait("Running")
    first = lines()
    assert "listens on" in "\n".join(first)

    set_engine(fail="the disk is gone")
    install.kill("crashy-1")
    wait_for(lambda: service.pods()[0]["restarts"] >= 3, 60, 0.2)
    set_engine()
    wait_for(lambda: service.pods()[0]["status"] == "Running", 120, 0.2)

    assert lines(run="first")[: len(first)] == first
    assert lines(run="previous", search="THE DISK") == ["ValueError: the disk is gone"]
    assert lines(search="the disk") == lines(run="first", search="the disk") == []
    assert len({lines(run=run)[0] for run in ("first", "previous", "current")}) == 3
