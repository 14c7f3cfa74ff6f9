"""Takes the conda client's place, so that an engine's install stays on this machine."""

from unittest.mock import AsyncMock, Mock

Gateway = VirtualPackage = Mock()
solve = AsyncMock()


async def install(records, folder, cache_dir, **options):
    cache_dir.mkdir()
