"""`stackgen rehearse`: install the base on a throwaway control plane, and apply the change to it."""
