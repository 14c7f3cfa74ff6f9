"""The parts of the opponent's pods that run in the engine's environment."""
