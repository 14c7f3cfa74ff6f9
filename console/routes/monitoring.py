from django.urls import path
from rest_framework.routers import SimpleRouter

from console.api import monitoring
from console.api.results import ResultCache
from console.pages import dashboard, results
from console.routes import SERVICE, WORKSPACE

pages = [
    path("dashboard/", dashboard.of_everything, name="overall-dashboard"),
    path(f"{WORKSPACE}/dashboard/", dashboard.of_workspace, name="dashboard"),
    path(f"{SERVICE}/monitoring/", dashboard.of_service, name="monitoring"),
    path(f"{SERVICE}/misses/", dashboard.misses_of_service, name="misses"),
    path(f"{SERVICE}/result-cache/", results.tab, name="results"),
    path(f"{SERVICE}/result-cache/invalidate/", results.invalidate, name="invalidate"),
]
api = SimpleRouter(use_regex_path=False)
api.register("", monitoring.OverallFigures, "api-overall")
api.register(WORKSPACE, monitoring.WorkspaceFigures, "api-workspace-figures")
api.register(SERVICE, monitoring.ServiceFigures, "api-figures")
api.register(f"{SERVICE}/result-cache", ResultCache, "api-results")
