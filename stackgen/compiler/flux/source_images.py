"""Mirrored images in a `source`, for a Flux that would drop the tags which the source gives them."""

from __future__ import annotations

from stackgen.compiler.flux.finish import with_spec
from stackgen.model.lock import source_key
from stackgen.model.plan import AddonPlan, Object


def with_own_tags(nested: Object, source: Object, addon: AddonPlan) -> Object:
    """Return the Kustomization with the tags that the source's kustomization sets, repeated in `images`.

    Where the lock doesn't know them, as for a floating source, each name is put in parentheses. Kustomize
    reads it as the same pattern, and Flux finds no entry of that name to replace.
    """
    own = addon.source_images.get(source_key(source, nested) or "")

    def entry(image: Object) -> Object:
        if image not in addon.remote_images:
            return image
        if own is None:
            return {**image, "name": f"({image['name']})"}
        return {**image, **own.get(image["name"], {})}

    images = nested["spec"].get("images")
    return with_spec(nested, images=[*map(entry, images)]) if images else nested
