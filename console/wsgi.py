from importlib import import_module
from importlib.resources import files

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from servestatic import ServeStatic

from console.loading import loading_for_good

with loading_for_good():
    _django = get_wsgi_application()
    import_module(settings.ROOT_URLCONF)

# Not ServeStatic's middleware, which is asynchronous: Django would start an event loop, and a
# thread for it, for every request.
application = ServeStatic(_django, allow_all_origins=False)
for folder in (*settings.STATICFILES_DIRS, files("drf_spectacular_sidecar") / "static"):
    application.add_files(str(folder), settings.STATIC_URL)
