"""The proxy and the TLS rules of a connection, which are Go's and so kubectl's."""

from __future__ import annotations

import ssl
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from kubernetes.client import ApiClient
from urllib3.util import create_urllib3_context

from stackgen.adapters.trust import trust_as_go_does


def open_client(configuration: Any, proxy_url: Any) -> Any:
    """Return a client for a loaded configuration. `proxy_url` is the kubeconfig's, which always counts."""
    if proxy_url:
        configuration.no_proxy = ""
    elif is_local(configuration.host):
        configuration.proxy = None
    if configuration.proxy:  # Go has the proxy look up the server's name, whichever way it is spelt
        configuration.proxy = configuration.proxy.replace("socks5://", "socks5h://", 1)
    client = ApiClient(configuration)
    if configuration.verify_ssl:
        tls = trust_as_go_does(create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED))
        if not configuration.ssl_ca_cert:
            tls.load_default_certs()
        client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = tls
    return client


def is_local(url: str) -> bool:
    """Tell whether a URL is on this machine, and so is never reached through the environment's proxy."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
