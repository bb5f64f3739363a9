"""BIDS labels, which may hold only letters and digits, from any text."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

MAX_LABEL_CHARS = 30


def make_labels(texts: Iterable[str]) -> dict[str, str]:
    """Keep each text's letters and digits. Where that is not unique, in any case, add its hash."""
    plain = {
        text: re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", text))[:MAX_LABEL_CHARS]
        for text in texts
    }
    counts = Counter(label.casefold() for label in plain.values())
    return {
        text: label
        if label and counts[label.casefold()] == 1
        else f"{label}x{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        for text, label in plain.items()
    }
