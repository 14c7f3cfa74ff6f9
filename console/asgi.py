"""What the web server runs."""

from django.conf import settings

from console import wsgi
from console.gate import Gate

application = Gate(wsgi.application, settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
