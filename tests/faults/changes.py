"""Makes and revokes keys meanwhile, and remembers which changes the console accepted."""

import threading

import httpx2

_KEPT_KEYS = 3
_CONNECTIONS = 8  # of which each goes to either router


class Changes:
    def __init__(self, service, pause):
        self._api, self._path, self._pause = service.api, f"{service.name}/keys/", pause
        self._endpoint = service.get()["endpoint"]
        self.live, self.revoked, self.accepted = {}, {}, 0

    def start(self):
        self._done, self.unexplained = threading.Event(), []
        self._thread = threading.Thread(target=self._keep_changing, daemon=True)
        self._thread.start()

    def stop(self):
        self._done.set()
        self._thread.join()

    def lost(self):
        """The accepted changes that the database or a router does not show."""
        stored = {key["id"] for key in self._api.get(self._path).json()["results"]}
        lost = [f"key {key} is not stored" for key in self.live.keys() - stored]
        lost += [f"revoked key {key} is stored" for key in self.revoked.keys() & stored]
        with httpx2.Client(base_url=self._endpoint, trust_env=False, timeout=60) as http:
            for keys, wanted in ((self.live, 200), (self.revoked, 401)):
                for key, text in list(keys.items())[-2 * _KEPT_KEYS :]:
                    headers = {"Authorization": f"Bearer {text}", "Connection": "close"}
                    got = {
                        http.get("/models", headers=headers).status_code
                        for _ in range(_CONNECTIONS)
                    }
                    lost += [f"key {key} gets {status}" for status in got - {wanted}]
        return lost

    def change(self):
        """A call that gets no answer may have been carried out or not, so its key is forgotten."""
        try:
            if len(self.live) < _KEPT_KEYS:
                reply = self._api.post(self._path, json={"tenant": "passing"})
                if reply.is_success:
                    self.live[reply.json()["id"]] = reply.json()["key"]
            else:
                text = self.live.pop(key := min(self.live))
                reply = self._api.delete(f"{self._path}{key}/")
                if reply.is_success:
                    self.revoked[key] = text
        except httpx2.TransportError:
            return
        self.accepted += reply.is_success
        if not reply.is_success and reply.status_code != 503:
            self.unexplained.append(f"{reply.request.method} answered {reply.status_code}")

    def _keep_changing(self):
        while not self._done.wait(self._pause):
            self.change()
