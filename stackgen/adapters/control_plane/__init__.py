"""A throwaway Kubernetes control plane on loopback, with simulated nodes and real Flux."""
