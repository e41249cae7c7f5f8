"""The rendered class chart and the node images, to manifests that carry the release in their names.

The chart is not left to Flux: its objects are named after the chart's version, to which Flux adds a `+`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import as_text, dig
from stackgen.deep.content.contents import maps
from stackgen.features.importers.cluster_stack.origin import Origin, parse
from stackgen.model.plan import Object
from stackgen.yamlio.emit import emit_all
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode

NAMESPACE = "stackgen-class-namespace"
"""A placeholder for the namespace while Helm renders the chart."""

_ID = "\ue012"  # stands for the release, until the text is a template
_ORC = "openstack.k-orc.cloud/"
_IMAGE_LISTS = ("node-images.yaml", "node-images/config.yaml")


@dataclass(kw_only=True)
class Management:
    images: str  # a template; empty if there are none
    cluster_class: str
    class_name: str  # this and what follows may hold expressions
    api_version: str
    worker_classes: list[str]
    variables: Object  # that each Cluster must set


def convert_management(origin: Origin, rendered: list[Object]) -> Management:
    version = as_text(
        parse(origin.class_chart["Chart.yaml"], f"{origin.class_place}/Chart.yaml").get("version")
    )
    objects = _rewrite(
        [*rendered, *_loose_images(origin)], lambda t: t.replace(f"{origin.prefix}-{version}", _ID)
    )
    classes = [data for data in objects if data["kind"] == "ClusterClass"]
    if not classes:
        raise InputError("the chart renders no ClusterClass", Mark(origin.class_place), "check its templates")
    if len(classes) > 1:
        origin.omit(origin.class_place, "it has several ClusterClasses; cluster.yaml.j2 uses the first")
    image_names = {data["metadata"]["name"] for data in objects if _is_image(data)}
    variables = _image_variables(origin, classes[0], image_names)
    objects = _carry_release(origin, objects, image_names, bool(variables))
    chosen = next(data for data in objects if data["kind"] == "ClusterClass")
    _note_required(origin, chosen, variables)
    origin.omit(
        origin.class_place, "it is rendered with its default values; edit cluster-class.yaml.j2 instead"
    )
    return Management(
        images=_template([data for data in objects if _is_image(data)]),
        cluster_class=_template([data for data in objects if not _is_image(data)]),
        class_name=_with_expressions(chosen["metadata"]["name"]),
        api_version=chosen["apiVersion"],
        worker_classes=[
            as_text(each.get("class")) for each in maps(dig(chosen, "spec", "workers", "machineDeployments"))
        ],
        variables=_rewrite(variables, _with_expressions),
    )


def _is_image(data: Any) -> bool:
    return dig(data, "kind") == "Image" and str(dig(data, "apiVersion")).startswith(_ORC)


def _loose_images(origin: Origin) -> list[Object]:
    """Returns the node images that are defined outside the class chart.

    They are in a list for the provider's own operator, or are objects to apply by hand.
    """
    images = []
    for path in sorted(origin.files):
        if path in _IMAGE_LISTS:
            listed = maps(origin.document(path).get("openStackNodeImages"))
            images += [_as_orc(origin, path, entry) for entry in listed]
            if not listed:
                origin.omit(path, "it lists no OpenStack images, so it is left out")
        elif re.fullmatch(r"[^/]+\.ya?ml", path) and _ORC.encode() in origin.files[path]:
            documents = read_all(decode(origin.files[path], path), path)
            found = [data for data in documents if _is_image(data) and dig(data, "metadata", "name")]
            images += found
            origin.used |= {path} if len(found) == len(documents) else set()
    return images


def _as_orc(origin: Origin, path: str, entry: Object) -> Object:
    options = dict(entry["createOpts"]) if isinstance(entry.get("createOpts"), dict) else {}
    if not entry.get("url") or not options.get("name"):
        mark = getattr(entry, "mark", Mark(path))
        raise InputError(
            "an image needs a url and createOpts.name", mark, "import the release, which has both"
        )
    name = as_text(options.pop("name"))
    content = {"diskFormat": options.pop("disk_format", "qcow2"), "download": {"url": entry["url"]}}
    content |= {"containerFormat": options.pop("container_format")} if "container_format" in options else {}
    resource = {key: options.pop(key) for key in ("visibility", "protected", "tags") if key in options}
    if options:
        origin.omit(path, f"{name}: these createOpts are left out: {', '.join(sorted(options))}")
    origin.omit(path, "the OpenStack Resource Controller uploads the images now; check cloudCredentialsRef")
    spec = {
        "cloudCredentialsRef": {"secretName": "openstack", "cloudName": "openstack"},
        "resource": {**resource, "content": content},
    }
    return {"apiVersion": f"{_ORC}v1alpha1", "kind": "Image", "metadata": {"name": name}, "spec": spec}


def _image_variables(origin: Origin, cluster_class: Object, images: set[str]) -> Object:
    """Returns the ClusterClass's variables that default to a node image, with this release's image.

    A new default wouldn't do: Cluster API copies a default into the Cluster once, and there it stays.
    """
    names = {*images, *(name.removesuffix(f"-{origin.kubernetes}") for name in images)}
    return {
        variable["name"]: default if _ID in default else f"{_ID}-{default}"
        for variable in maps(dig(cluster_class, "spec", "variables"))
        if isinstance(default := dig(variable, "schema", "openAPIV3Schema", "default"), str)
        and default in names
    }


def _carry_release(
    origin: Origin, objects: list[Object], images: set[str], by_variable: bool
) -> list[Object]:
    """Puts the release into the names of the objects that lack it, and into references to them.

    Two releases can't share an object: dropping the old one would delete it.
    """
    shared = {(d["kind"], d["metadata"]["name"]) for d in objects if _ID not in d["metadata"]["name"]}
    images = {name for name in images if _ID not in name}
    referred: set[str] = set()

    def renamed(node: Any) -> Any:
        if isinstance(node, list):
            return [*map(renamed, node)]
        if isinstance(node, dict):
            refers = (str(node.get("kind")), str(node.get("name"))) in shared
            return {k: f"{_ID}-{v}" if refers and k == "name" else renamed(v) for k, v in node.items()}
        if isinstance(node, str) and node in images:
            referred.add(node)
            return f"{_ID}-{node}"
        return node

    result = []
    for data in objects:
        metadata = {key: value for key, value in data["metadata"].items() if key != "namespace"}
        if (data["kind"], name := metadata["name"]) in shared:
            metadata["name"] = f"{_ID}-{name}"
            if not _is_image(data):
                message = f"{data['kind']} {name} gets the release before its name; check what refers to it"
                origin.omit(origin.class_place, message)
        body = renamed({key: value for key, value in data.items() if key != "metadata"})
        result.append({**body, "metadata": metadata})
    for name in () if by_variable else sorted(images - referred):
        message = f"the image {name} gets the release before its name, but no reference to it was found"
        origin.omit(origin.class_place, message)
    return result


def _note_required(origin: Origin, cluster_class: Object, given: Object) -> None:
    for variable in maps(dig(cluster_class, "spec", "variables")):
        schema = dig(variable, "schema", "openAPIV3Schema") or {}
        if variable.get("required") and "default" not in schema and variable.get("name") not in given:
            message = f"the variable {variable.get('name')} has no default; set it in vars.clusterVariables"
            origin.omit(origin.class_place, message)


def _rewrite(node: Any, change: Callable[[str], str]) -> Any:
    if isinstance(node, dict):
        return {change(key): _rewrite(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [_rewrite(item, change) for item in node]
    return change(node) if isinstance(node, str) else node


def _with_expressions(text: str) -> str:
    text = text.replace("${{", "$${{")
    return text.replace(_ID, "${{ stack.id }}").replace(NAMESPACE, "${{ addon.namespace }}")


def _template(objects: list[Object]) -> str:
    """Writes objects as a `.j2` template, escaping cloud-init's own Jinja blocks so that they stay text."""

    def escaped(text: str) -> str:
        return re.sub(r"(?<!\$)\$*+\{%", lambda found: f"${{{{ '{found[0]}' }}}}", _with_expressions(text))

    return emit_all(_rewrite(objects, escaped))
