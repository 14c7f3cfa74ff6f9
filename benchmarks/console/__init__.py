"""How soon the console answers, with many services, a long history and many open tabs."""
