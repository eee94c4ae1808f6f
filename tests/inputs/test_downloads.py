import json
import subprocess
import sys
import threading
import time

from typer.testing import CliRunner

from multicheck.cli import app
from multicheck.data.downloads import fetch_images
from multicheck.data.fetch import Fetcher
from multicheck.data.hosts import CONNECTIONS_PER_HOST
from multicheck.data.tables import Row
from multicheck.loading import Loader
from multicheck.ocr import OcrSettings
from multicheck.schema import Pair
from tests.image_cases import card, encoded

IMAGE = encoded(card())


def rows(*urls):
    return [Row(number, Pair(claim="c", claim_image=url, claim_ocr=""), None) for number, url in enumerate(urls, 2)]


def test_dead_links_are_reported_by_class_and_a_second_run_asks_only_for_them(site, tmp_path):
    good, page = site.serve("/good", IMAGE), site.serve("/page", b"<html>Gone</html>")
    links = [(good, "Support_Text"), (good, "Refute"), (page, "Refute"), (f"{site.url}/gone", "Refute")]
    table = tmp_path / "table.csv"
    table.write_text("claim,document,claim_image,label\n" + "".join(f"c,d,{url},{label}\n" for url, label in links))

    first = CliRunner().invoke(app, ["data", "fetch", str(table)])
    assert first.exit_code == 0
    for words in ("1 downloaded", "2 of 3 (67%)", "0 of 1 (0%)", "HTTP 404. (first in row 5)", "HTML page"):
        assert words in first.stdout

    site.serve("/gone", IMAGE)
    site.asked.clear()
    second = json.loads(CliRunner().invoke(app, ["data", "fetch", str(table), "--json"]).stdout)
    assert sorted(site.asked) == ["/gone", "/page"]
    assert (second["downloaded"], second["already_saved"], second["failed"]) == (1, 1, 1)
    assert second["by_class"]["Refute"]["claim_image"] == {"links": 3, "dead": 1}


def test_fetched_images_are_loaded_without_the_network(site):
    [row] = rows(site.serve("/a", IMAGE))
    fetch_images([row])
    assert Loader(OcrSettings()).load(row.pair).claim.image == IMAGE
    assert site.asked == ["/a"]


def test_a_host_gets_several_requests_at_once_and_no_more(site):
    together, active, counts = threading.Barrier(CONNECTIONS_PER_HOST), [], []

    def slow(request):
        active.append(request)
        together.wait(20)
        time.sleep(0.05)
        counts.append(len(active))
        active.remove(request)
        request.answer(200, IMAGE)

    urls = [site.route(f"/{number}", slow) for number in range(3 * CONNECTIONS_PER_HOST)]
    assert fetch_images(rows(*urls)).downloaded == len(urls)
    assert max(counts) == CONNECTIONS_PER_HOST


def test_a_busy_host_is_asked_again_no_sooner_than_it_said(site):
    times = []

    def busy_at_first(request):
        times.append(time.monotonic())
        request.answer(200, IMAGE) if times[1:] else request.answer(429, headers={"Retry-After": 1})

    assert fetch_images(rows(site.route("/a", busy_at_first))).downloaded == 1
    assert times[1] - times[0] >= 1


def test_a_host_that_asks_for_an_hour_is_left_alone(site):
    urls = [site.serve(f"/{number}", status=429, headers={"Retry-After": 3600}) for number in range(20)]
    assert fetch_images(rows(*urls)).failed == 20
    assert len(site.asked) <= CONNECTIONS_PER_HOST


def test_a_killed_fetch_resumes_where_it_stopped(site, tmp_path):
    reached, killed = threading.Event(), threading.Event()

    def stall(request):
        reached.set()
        killed.wait(60)
        request.answer(200, IMAGE)

    # The last request starts only when one before it has been saved.
    urls = [site.serve(f"/{number}", IMAGE) for number in range(12)] + [site.route("/last", stall)]
    table = tmp_path / "table.csv"
    table.write_text("claim,document,claim_image\n" + "".join(f"c,d,{url}\n" for url in urls))
    with subprocess.Popen([sys.executable, "-m", "multicheck", "data", "fetch", table]) as process:
        reached.wait(60)
        process.kill()
    killed.set()

    resumed = fetch_images(rows(*urls))
    assert resumed.already_saved >= len(urls) - CONNECTIONS_PER_HOST
    assert resumed.already_saved + resumed.downloaded == len(urls)
    assert {Fetcher().get(url) for url in urls} == {IMAGE}
