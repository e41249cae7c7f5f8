"""The addons whose rendered bytes an upgrade may change."""

# By the release's folder, each addon of its fleet that now renders otherwise, and why. The only good reason
# is that the result was wrong, and `docs/upgrading.md` must give it in the same words.
ACCEPTED: dict[str, dict[str, str]] = {
    "89a2290": {
        "from-git": "Flux cloned its whole history every ten minutes",
        "labelled": "Its digest now covers its `namespaceMetadata`, since a change to that alone was ready "
        "before the cluster had it",
    },
}
