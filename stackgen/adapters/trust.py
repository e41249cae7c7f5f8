"""Which certificates are trusted. Kubernetes, Flux and Helm go by Go's rules, whatever the Python."""

from __future__ import annotations

import ssl


def trust_as_go_does(context: ssl.SSLContext) -> ssl.SSLContext:
    """Has a context accept a CA that lacks optional extensions, or that is not a root, and returns it.

    Python refuses the first from 3.13 on, which shuts out older EKS and MicroK8s clusters, and the second
    before 3.13.
    """
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
