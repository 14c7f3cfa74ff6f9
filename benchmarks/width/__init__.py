"""Every feature through each door, on small and large inputs: `bin/bench width`."""
