"""Fleets that are past a limit, with the place and the words of each refusal."""

from tests.base.limits.cases import etcd, expressions, files, growth, languages  # noqa: F401 (fill CASES)
from tests.base.limits.cases.kit import CASES

__all__ = ["CASES"]
