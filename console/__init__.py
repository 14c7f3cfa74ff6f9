"""The console: pages, wizard, REST API and commands."""
