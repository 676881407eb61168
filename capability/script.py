"""What a script imports to call tools (docs/script-calls.md).

Outside a script's sandbox it serves editors and type checkers, and a call raises CallError.
"""

from capability._sandbox.guest.tools import CallError, call, call_all, new_id, now

__all__ = ["CallError", "call", "call_all", "new_id", "now"]
