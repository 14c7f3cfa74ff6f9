"""What a pod is told, and the engine command line that follows from it."""
