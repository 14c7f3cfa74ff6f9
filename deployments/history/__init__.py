"""The figures of both caches over time: collected from pods and routers, stored, and read."""
