"""Reading clusters. Nothing here writes to one."""
