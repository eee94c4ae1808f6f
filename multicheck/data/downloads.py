"""Saving a table's linked images ahead of training, and counting the links that are dead."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue

from pydantic import BaseModel

from multicheck.console import track
from multicheck.data.fetch import Fetcher, is_url
from multicheck.data.hosts import CONNECTIONS_PER_HOST
from multicheck.data.tables import Row
from multicheck.data.web import host_of
from multicheck.errors import MultiCheckError

THREADS = 32
FIELDS = ("claim_image", "document_image")
UNLABELLED = "unlabelled"


class DeadLink(BaseModel):
    row: int
    field: str
    reason: str


class LinkCount(BaseModel):
    links: int
    dead: int


class Fetched(BaseModel):
    """The first three count distinct URLs. `by_class` counts cells, for each label and image column."""

    downloaded: int
    already_saved: int
    failed: int
    by_class: dict[str, dict[str, LinkCount]]
    dead_links: list[DeadLink]

    def lines(self) -> Iterator[str]:
        if not self.by_class:
            yield "The table has no image URLs, so there is nothing to fetch."
            return
        yield f"Images: {self.downloaded:,} downloaded, {self.already_saved:,} already saved, {self.failed:,} dead."
        if not self.failed:
            return
        yield "\n" + f"{'dead links':<26}" + "".join(f"{field:>26}" for field in FIELDS)
        for label, counts in self.by_class.items():
            yield f"{label:<26}" + "".join(f"{_share(counts[field]):>26}" for field in FIELDS)
        yield ""
        first_rows = {link.reason: link.row for link in reversed(self.dead_links)}
        for reason, count in Counter(link.reason for link in self.dead_links).most_common(10):
            yield f"{count:>7,}  {reason} (first in row {first_rows[reason]})"
        yield "\nTraining goes on without these images. Run this again to retry them."
        if len(self.by_class) > 1:
            yield "Where the shares differ by class, a model can tell the label from a missing image."


@dataclass(frozen=True, slots=True)
class _Cell:
    row: int
    label: str
    field: str
    url: str


def fetch_images(rows: Iterable[Row]) -> Fetched:
    """Save every linked image that is not saved yet. Each is kept as it arrives, so a stopped run loses nothing."""
    cells = [
        _Cell(row.number, row.truth or UNLABELLED, field, url)
        for row in rows
        for field in FIELDS
        if isinstance(url := getattr(row.pair, field), str) and is_url(url)
    ]
    fetcher = Fetcher()
    urls = dict.fromkeys(cell.url for cell in cells)
    missing = [url for url in track(urls, "Looking for saved images") if not fetcher.is_saved(url)]
    reasons = {url: reason for url, reason in track(_save_all(missing, fetcher), "Fetching", len(missing)) if reason}

    dead = [cell for cell in cells if cell.url in reasons]
    links, lost = (Counter((cell.label, cell.field) for cell in group) for group in (cells, dead))
    return Fetched(
        downloaded=len(missing) - len(reasons),
        already_saved=len(urls) - len(missing),
        failed=len(reasons),
        by_class={
            label: {field: LinkCount(links=links[label, field], dead=lost[label, field]) for field in FIELDS}
            for label in sorted({cell.label for cell in cells})
        },
        dead_links=[DeadLink(row=cell.row, field=cell.field, reason=reasons[cell.url]) for cell in dead],
    )


def _save_all(urls: Collection[str], fetcher: Fetcher) -> Iterator[tuple[str, str | None]]:
    """Each URL as it finishes, with why it failed. A host never holds more threads than it has connections."""
    waiting: defaultdict[str, deque[str]] = defaultdict(deque)
    for url in urls:
        waiting[host_of(url)].append(url)
    finished: SimpleQueue[Future[tuple[str, str | None]]] = SimpleQueue()
    pool = ThreadPoolExecutor(THREADS, thread_name_prefix="fetch")

    def start_next(host: str) -> None:
        if waiting[host]:
            pool.submit(_save, waiting[host].popleft(), fetcher).add_done_callback(finished.put)

    try:
        for host in list(waiting) * CONNECTIONS_PER_HOST:
            start_next(host)
        for _ in urls:
            url, reason = finished.get().result()
            start_next(host_of(url))
            yield url, reason
    finally:
        fetcher.close()
        pool.shutdown(cancel_futures=True)


def _save(url: str, fetcher: Fetcher) -> tuple[str, str | None]:
    try:
        fetcher.image(url, save=True)
    except MultiCheckError as error:
        return url, error.message
    if not fetcher.is_saved(url):  # a cache fails quietly, and here saving is the whole job
        raise MultiCheckError("Cannot save images in MULTICHECK_HOME/cache/downloads. Is it damaged, or its disk full?")
    return url, None


def _share(count: LinkCount) -> str:
    return f"{count.dead:,} of {count.links:,} ({count.dead / count.links:.0%})" if count.links else "-"
