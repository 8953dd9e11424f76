"""The one name that a certificate's pickle refers to. It must never move."""

import io
from typing import Any


def restore(saved: bytes) -> Any:
    from surefloor.stored.opening import open_certificate  # so that `import surefloor` stays light

    return open_certificate(io.BytesIO(saved), "the pickled certificate")
