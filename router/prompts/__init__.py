"""From a request to the blocks that the engine will make of it."""
