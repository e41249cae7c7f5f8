"""Registries, Helm repositories, git hosts and web servers. `render` never comes here."""
