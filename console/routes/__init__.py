"""The addresses of each part of the console: its `pages`, and its `api` under /api/v1/."""

WORKSPACE = "workspaces/<slug:workspace>"
SERVICE = f"{WORKSPACE}/services/<slug:name>"
