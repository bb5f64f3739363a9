"""Bytes that other software wrote, as text."""

GZIP_SIGNATURE = b"\x1f\x8b"
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")


def decode(data: bytes) -> tuple[str, str]:
    """Return the text, and the name of its encoding: UTF-8, UTF-16 or Windows-1252."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    encoding = (found["encoding"] or "windows-1252").lower()
    return data.decode(encoding, errors="replace"), encoding
