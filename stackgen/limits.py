"""Bounds on input, far above real use. `docs/limits.md` lists them."""

FILE_BYTES = 32 * 1024 * 1024
NESTING = 100
ALIASED_NODES = 1_000_000  # per file, after expansion
EXPRESSION_STEPS = 1_000_000  # loop turns and calls in one expression or template
EXPRESSION_SIZE = 4 * 1024 * 1024  # characters or items in any result
OBJECT_BYTES = 1_500_000  # etcd refuses requests over 1.5 MiB
CONFIG_BYTES = 1024 * 1024  # Kubernetes' limit for a ConfigMap or Secret
DOWNLOAD_BYTES = 128 * 1024 * 1024
UNPACKED_BYTES = 512 * 1024 * 1024  # one archive or git tree
UNPACKED_FILES = 100_000
