"""The site's settings as the journal, reports and evidence keep them: without secrets."""

from pathlib import Path
from typing import Any

import msgspec

from edge.site import Site

# These say nothing of what was heard, and their addresses can be passwords in themselves.
PRIVATE_SECTIONS = ("models", "view", "metrics", "webhook", "receiver", "notify")


def public_settings(site: Site) -> dict[str, Any]:
    """Defaults are included. Logins, and where the box keeps keys, are not."""

    def public(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [public(item) for item in value]
        if isinstance(value, dict):
            return {
                key: public(item)
                for key, item in value.items()
                if item is not None and key != "username" and not key.endswith("_file")
            }
        return value

    settings = msgspec.to_builtins(site, enc_hook=lambda path: path.name)
    return public(settings | dict.fromkeys(PRIVATE_SECTIONS))


def encode_settings(site: Site) -> str:
    return msgspec.json.encode(public_settings(site)).decode()


def decode_settings(text: str) -> Site:
    return msgspec.json.decode(text, type=Site, dec_hook=lambda _, name: Path(name))
