"""routedesk beside its peers, on the same work and the same faults. See docs/benchmarks.md."""
