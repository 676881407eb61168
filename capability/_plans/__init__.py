"""Call plans: how a caller's arguments reach a library's code, as data (docs/proof.md)."""

from capability._plans.arguments import request, signature
from capability._plans.dialect import Dialect, Form, dialect, plan
from capability._plans.javascript.syntax import javascript_modules, javascript_request, text_of, unquoted

__all__ = [
    "Dialect",
    "Form",
    "dialect",
    "javascript_modules",
    "javascript_request",
    "plan",
    "request",
    "signature",
    "text_of",
    "unquoted",
]
