"""Receipts as in-toto Statements in DSSE envelopes."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from capability._model import json_values
from capability._store.keys import SigningKey, key_id
from capability._workflows.receipts.chain import parsed

_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_PREDICATE_TYPE = "urn:capability:receipt:2"
_HEAD = "capabilityHead"  # DSSE has its consumers ignore fields that they don't know


def wrapped(receipt: dict[str, Any], key: SigningKey, head: dict[str, Any] | None = None) -> str:
    """One envelope. A head, which has its own signature, goes beside the payload."""
    name = "output" if "outputHash" in receipt else "input"
    subject = {"name": name, "digest": {"sha256": receipt[f"{name}Hash"]}}
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [subject],
        "predicateType": _PREDICATE_TYPE,
        "predicate": receipt,
    }
    payload = json_values.dumps(statement).encode()
    envelope = _envelope(payload, key.public, key.private.sign(_to_sign(payload)))
    return json_values.dumps(envelope | ({_HEAD: head} if head else {}))


def is_envelope(line: str) -> bool:
    """Whether a line has the form of an envelope."""
    return "payloadType" in parsed(line)


def unwrapped(line: str, public: bytes | None) -> Iterator[str]:
    """An envelope's receipt, then any head, as JSON texts. Unless `public` signed it, the receipt is spoiled."""
    envelope, texts = parsed(line), [""]
    heads = [envelope.pop(_HEAD)] if _HEAD in envelope else []
    with suppress(InvalidSignature, LookupError, TypeError, ValueError, RecursionError):
        payload = base64.b64decode(envelope["payload"])
        statement = json_values.loads(payload)
        texts = [json_values.dumps({"receiptId": statement["predicate"]["receiptId"]})]  # so that a verdict can name it
        if public:
            signature = base64.b64decode(envelope["signatures"][0]["sig"])
            Ed25519PublicKey.from_public_bytes(public).verify(signature, _to_sign(payload))
            if envelope != _envelope(payload, public, signature):
                raise InvalidSignature
        texts = [json_values.dumps(statement["predicate"])]
    yield from (*texts, *map(json_values.dumps, heads))


def _to_sign(payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(_PAYLOAD_TYPE), _PAYLOAD_TYPE.encode(), len(payload), payload)


def _envelope(payload: bytes, public: bytes, signature: bytes) -> dict[str, Any]:
    signed = {"keyid": key_id(public), "sig": base64.b64encode(signature).decode()}
    return {"payloadType": _PAYLOAD_TYPE, "payload": base64.b64encode(payload).decode(), "signatures": [signed]}
