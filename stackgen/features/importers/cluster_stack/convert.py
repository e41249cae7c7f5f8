"""The conversion of a cluster stack's files to those of a stack."""

from __future__ import annotations

from textwrap import indent

from stackgen.adapters.disk.templates import render_folder
from stackgen.features.importers.cluster_stack.addons import convert_addons
from stackgen.features.importers.cluster_stack.management import convert_management
from stackgen.features.importers.cluster_stack.origin import SHARED_VALUES, Origin
from stackgen.model.files import FileTree
from stackgen.model.plan import Object
from stackgen.yamlio.emit import emit

_WHY_UNUSED = {
    SHARED_VALUES: "the operator doesn't read it either, where there are stages",
    "versions.yaml": "it has the chart versions for other Kubernetes minors",
    "clusterstack.yaml": "releases and channels take the place of a ClusterStack",
}


def convert(origin: Origin, class_objects: list[Object]) -> FileTree:
    """Returns the stack's files. What isn't carried over is added to the origin's omissions."""
    management, addons = convert_management(origin, class_objects), convert_addons(origin)
    for name in origin.unused():
        origin.omit(name, "it is left out" + (f": {_WHY_UNUSED[name]}" if name in _WHY_UNUSED else ""))
    # One key at a time, since the emitter would sort them.
    blocks = {
        name: indent("".join(emit({key: value}) for key, value in settings.items()), "    ")
        for name, settings in addons.settings.items()
    }
    texts = render_folder(
        "cluster-stack",
        origin=origin,
        management=management,
        variables=indent(emit(management.variables), "    ") if management.variables else "",
        addons=blocks,
        omissions=[" ".join(f"{file}: {message}".split()) for file, message in origin.omissions],
    )
    texts["cluster-class.yaml.j2"] = management.cluster_class
    if management.images:
        texts["node-images.yaml.j2"] = management.images
    return {**{path: text.encode() for path, text in texts.items()}, **addons.files}
