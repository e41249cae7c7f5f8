"""Bounds on input, far above real use. `docs/inputs.md` lists them."""

FILE_BYTES = 32 * 1024 * 1024
REPORT_BYTES = 256 * 1024 * 1024  # of what a program wrote about a whole fleet
FILE_VALUES = 2_000_000
FILE_COLLECTIONS = 500_000  # the values that are maps or lists, which take the most memory
FILE_DOCUMENTS = 100_000  # or a table's rows
TABLE_COLUMNS = 1000
NESTING = 100
PATH_LENGTH = 4096
FOLDER_LINKS = 1000  # paths that lead to one folder
CHART_BYTES = 100 * 1024 * 1024  # as much as Helm loads
CHART_FILE_BYTES = 5 * 1024 * 1024  # and as much as Flux loads of one file
PHRASE_LENGTH = 65_536  # a selector, a version range or a patch's target

# Aliases may multiply a file by ALIAS_FACTOR, as in Go's parser, within these bounds.
ALIAS_FACTOR = 100
ALIASED_NODES = 1_000_000
ALIASED_NODES_ALWAYS = 10_000
ALIASED_CHARACTERS_ALWAYS = 1024 * 1024

EXPRESSION_TOKENS = 50_000  # names, literals and operators in one expression or template
EXPRESSION_STEPS = 1_000_000  # loop turns and calls in one expression or template
EXPRESSION_SIZE = 4 * 1024 * 1024  # characters or items in any result
RANGE_ITEMS = 100_000
CLUSTER_STEPS = 2_000_000  # in all of one cluster's expressions
CLUSTER_RESULTS = 64 * 1024 * 1024
REFERENCES = 50  # a chain of vars, conditions or kustomizations
SCHEMA_STEPS = 1_000_000  # rules applied to values, once each `$ref` is followed

BASES = 50  # of one stack, direct or indirect
LIST_ITEMS = 1_000_000  # after `!append`
VALUES_FILES = 100  # named by one expression
ADDONS = 5000  # on one cluster
DEPENDENCIES = 1000  # of one addon, direct or indirect
KUSTOMIZATIONS = 2000  # in one entry of `manifests`, as often as each is included
OBJECTS = 20_000  # likewise

OBJECT_BYTES = 1_500_000  # etcd refuses requests over 1.5 MiB
CONFIG_BYTES = 1024 * 1024  # Kubernetes' limit for the data of a ConfigMap or Secret
ANNOTATION_BYTES = 256 * 1024  # and for an object's annotations

DOWNLOAD_BYTES = 128 * 1024 * 1024
UNPACKED_BYTES = 512 * 1024 * 1024  # one archive or git tree
UNPACKED_FILES = 100_000
