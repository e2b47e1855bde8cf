"""The TLS settings for every server that the box talks to."""

import ssl
from pathlib import Path

from edge.errors import EarshotError


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Verifies the server's chain and name against `ca_file`, or else the system's authorities."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise EarshotError(f"{ca_file}: no PEM certificate ({error.strerror})") from error
    # Python 3.13 also demands extensions, such as key usage, that private authorities often lack.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as 3.13 does: it may be an intermediate
    return context
