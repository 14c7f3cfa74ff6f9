"""What runs in an inference pod: launcher, index publisher, peer transfer, eviction."""
