"""The runtime of this machine: processes under supervisor."""
