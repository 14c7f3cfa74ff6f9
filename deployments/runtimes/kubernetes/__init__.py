"""The runtime of a region that is a Kubernetes cluster."""
