"""For checking the events of an import."""

from typing import Any, Iterable


def columns(events: Iterable[dict[str, Any]], *keys: str) -> list[tuple[Any, ...]]:
    return [tuple(event.get(key, 0) for key in keys) for event in events]
