"""The proxy, the TLS rules and the headers of a connection, which are Go's and so kubectl's."""

from __future__ import annotations

import ssl
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies_environment

from kubernetes.client import ApiClient
from urllib3.util import create_urllib3_context, make_headers

from stackgen.adapters.http import trust_as_go_does
from stackgen.base.tree import as_text


def open_client(configuration: Any, proxy_url: Any) -> Any:
    """Return a client for a loaded configuration. `proxy_url` is the kubeconfig's, which always counts."""
    if proxy_url:
        configuration.no_proxy = ""
    _use_proxy(configuration, as_text(proxy_url) if proxy_url else _environment_proxy(configuration.host))
    client = ApiClient(configuration)
    if configuration.verify_ssl:
        tls = trust_as_go_does(create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED))
        if not configuration.ssl_ca_cert:
            tls.load_default_certs()
        client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = tls
    return client


def _environment_proxy(server: str) -> str | None:
    """Return HTTPS_PROXY or HTTP_PROXY as a URL. Go reads no ALL_PROXY."""
    proxy = None if is_local(server) else getproxies_environment().get(urlsplit(server).scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _use_proxy(configuration: Any, url: str | None) -> None:
    # Go has the proxy look up the server's name, whichever way it is spelt.
    configuration.proxy = url and url.replace("socks5://", "socks5h://", 1)
    if url and url.startswith("http") and (login := urlsplit(url).netloc.rpartition("@")[0]):
        configuration.proxy_headers = make_headers(proxy_basic_auth=unquote(login, "latin-1"))


def is_local(url: str) -> bool:
    """Tell whether a URL is on this machine, and so is never reached through the environment's proxy."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the headers that say whom a kubeconfig's user acts as. A name may come more than once."""
    found = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
    found += [("Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        found += [(f"Extra-{quote(as_text(key), safe='')}", value) for value in values or ()]
    return [(f"Impersonate-{name}", as_text(value)) for name, value in found if value]
