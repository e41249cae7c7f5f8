"""HTTP clients. Like Kubernetes, Flux and Helm, they trust by Go's rules, whatever the Python."""

from __future__ import annotations

import ssl
from typing import Any

import httpx


def http_client(tls: ssl.SSLContext | None = None, **options: Any) -> httpx.Client:
    """Returns a client that uses the environment's proxies. If one is unusable, each request says so."""
    trusted = trust_as_go_does(tls or httpx.create_ssl_context())
    try:
        return httpx.Client(verify=trusted, **options)
    except (ValueError, httpx.InvalidURL):  # the message would quote the proxy's password
        return httpx.Client(transport=_UnusableProxy(), **options)


class _UnusableProxy(httpx.BaseTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        raise httpx.ProxyError(
            "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must be http://, https:// or socks5:// URLs, "
            "and NO_PROXY a list of hosts"
        )


def trust_as_go_does(context: ssl.SSLContext) -> ssl.SSLContext:
    """Has a context accept a CA that lacks optional extensions, or that is not a root, and returns it.

    Python refuses the first from 3.13 on, which shuts out older EKS and MicroK8s clusters, and the second
    before 3.13.
    """
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
