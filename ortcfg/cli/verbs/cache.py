"""`cache` and `cache clear`."""

from datetime import datetime
from typing import Any

from rich.filesize import decimal

from ortcfg.cache.entries import Entries
from ortcfg.cache.folder import CacheFolder
from ortcfg.cli.outcome import Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.support.files import file_errors


def cache(request: Request) -> Outcome:
    if request.word not in (None, "clear"):
        raise ArgumentError(f"cache takes the word clear, and not '{request.word}'.")
    clearing = request.word == "clear"
    folder = CacheFolder.at(request.profile().get("cache.dir"))
    store = Entries(folder)
    with file_errors("use the cache", folder.path):
        listings = store.listings()
        if clearing:
            store.clear()
    size = sum(listing.size for listing in listings)
    entries: list[dict[str, Any]] = [
        {
            "model": listing.model,
            "size": listing.size,
            "last_used": datetime.fromtimestamp(listing.last_used).isoformat(" ", "seconds"),
        }
        for listing in listings
    ]
    summary = f"{len(entries)} model(s), {decimal(size)}, in {folder.path}."
    if clearing:
        return Outcome({"dir": str(folder.path), "removed": entries}, [f"Removed {summary}"])
    rows = [[entry["model"], decimal(entry["size"]), entry["last_used"]] for entry in entries]
    table = [Table(("model", "size", "last used"), rows)] if rows else []
    return Outcome({"dir": str(folder.path), "size": size, "entries": entries}, [*table, summary])
