"""Sealing data under a key, so that it opens only whole, and only for whoever knows that key.

Keys hold commands, options and variables, any of which may be secret, and caches are copied into
images. So a file is named by a hash of its key, and its content is encrypted with another.
"""

from __future__ import annotations

import marshal

# hashlib would load OpenSSL, which takes longer than all the rest of a warm start.
from _blake2 import blake2b

from ortcfg.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TAG_BYTES, _BLOCK_BYTES = 16, 64
_MARSHAL_VERSION = 4


def name_of(key: object) -> str:
    """A name that changes with the key and with ortcfg's version. The key is plain data."""
    return _hash("name", key).hex()[:32]


def seal(key: object, data: object) -> bytes:
    """Raises ValueError unless the data consists of Python's built-in types."""
    plain = marshal.dumps(_without_subclasses(data), _MARSHAL_VERSION)
    return sealed_with(_hash("secret", key), plain)


def sealed_with(secret: bytes, plain: bytes) -> bytes:
    """The secret has 64 bytes. native/preload/plans.c opens what this seals too."""
    tag = _tag(secret, plain)
    return tag + _mixed(secret, tag, plain)


def unseal(key: object, sealed: bytes) -> Any:
    """What `seal` was given under this key, with named tuples as plain ones, or else None."""
    secret, tag = _hash("secret", key), sealed[:_TAG_BYTES]
    plain = _mixed(secret, tag, sealed[_TAG_BYTES:])
    return marshal.loads(plain) if _tag(secret, plain) == tag else None


def _hash(purpose: str, key: object) -> bytes:
    return blake2b(ascii((purpose, __version__, key)).encode()).digest()


def _tag(secret: bytes, plain: bytes) -> bytes:
    return blake2b(plain, key=secret, digest_size=_TAG_BYTES).digest()


def _mixed(secret: bytes, tag: bytes, text: bytes) -> bytes:
    """The text XOR a stream that is keyed BLAKE2b in counter mode. The tag is the nonce."""
    size = len(text)
    stream = b"".join(
        blake2b(tag + start.to_bytes(8, "little"), key=secret).digest()
        for start in range(0, size, _BLOCK_BYTES)
    )
    mixed = int.from_bytes(text, "little") ^ int.from_bytes(stream[:size], "little")
    return mixed.to_bytes(size, "little")


def _without_subclasses(data: object) -> Any:
    if isinstance(data, tuple):
        return tuple(map(_without_subclasses, data))
    if isinstance(data, list):
        return list(map(_without_subclasses, data))
    if isinstance(data, dict):
        return {key: _without_subclasses(value) for key, value in data.items()}
    return data
