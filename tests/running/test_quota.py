from concurrent.futures import ThreadPoolExecutor


def test_of_deploys_at_one_moment_only_those_within_the_quota_succeed(install):
    workspace, model = f"{install.url}/api/v1/workspaces/default/", str(install.model())

    def deploy(number):
        return install.api.post("", json={"name": f"racer-{number}", "model": model})

    install.api.patch(workspace, json={"max_pods": 1}).raise_for_status()
    try:
        with ThreadPoolExecutor(6) as pool:
            replies = list(pool.map(deploy, range(6)))
    finally:
        install.api.patch(workspace, json={"max_pods": None}).raise_for_status()
    assert sorted(reply.status_code for reply in replies) == [201, *[400] * 5]
    assert sum("its quota is 1" in reply.text for reply in replies) == 5
