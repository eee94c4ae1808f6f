"""The address rule is tested as a function. Every request here goes to the test's own server on loopback."""

import base64
import gzip
import socket
import time
import tracemalloc
from email.utils import formatdate

import aiohttp
import fsspec
import pytest

from multicheck import limits
from multicheck.data import web
from multicheck.data.fetch import Fetcher
from multicheck.errors import DeadLinkError, MultiCheckError, TooLargeError
from tests.web_server import running_site

PRIVATE = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192
224.0.0.1 255.255.255.255 ::1 :: fe80::1%eth0 fd00:ec2::254 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::10.0.0.1
64:ff9b::a9fe:a9fe 2002:7f00:1::"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_an_internal_address_is_not_public(address):
    assert not web.is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1111", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"])
def test_an_ordinary_address_is_public(address):
    assert web.is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_loopback_is_refused_by_default_and_never_asked(site, monkeypatch, host):
    monkeypatch.delenv(web.ALLOW_PRIVATE)
    with pytest.raises(web.RefusedAddressError, match=web.ALLOW_PRIVATE):
        Fetcher().get(site.serve("/a", b"secret").replace("127.0.0.1", host))
    assert site.asked == []


def test_the_address_is_checked_again_after_a_redirect(site, monkeypatch):
    monkeypatch.delenv(web.ALLOW_PRIVATE)
    monkeypatch.setattr(web, "is_public", lambda _: not site.asked)  # loopback passes for the first request only
    with running_site() as inner:
        with pytest.raises(web.RefusedAddressError):
            Fetcher().get(site.serve("/a", status=302, headers={"Location": inner.serve("/b", b"secret")}))
        assert (site.asked, inner.asked) == (["/a"], [])


def test_a_name_whose_dns_answer_changes_is_refused_at_the_socket(site, monkeypatch):
    # Both answers are the test's own server. The first stands for a public address.
    answers = [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::ffff:127.0.0.1")]

    async def resolve(_, host, port, **__):
        family, address = answers.pop(0)
        return [{"hostname": host, "host": address, "port": port, "family": family, "proto": 0, "flags": 0}]

    monkeypatch.delenv(web.ALLOW_PRIVATE)
    monkeypatch.setattr(aiohttp.DefaultResolver, "resolve", resolve)
    monkeypatch.setattr(web, "is_public", lambda address: address == "127.0.0.1")
    fetcher, url = Fetcher(), site.serve("/a", b"image").replace("127.0.0.1", "changing.invalid")
    assert fetcher.get(url) == b"image"
    with pytest.raises(web.RefusedAddressError):
        fetcher.get(url)
    assert (site.asked, answers) == (["/a"], [])


def test_redirects_are_followed_up_to_the_limit(site):
    site.serve("/0", b"here")
    for hop in range(1, limits.FETCH_REDIRECTS + 2):
        site.serve(f"/{hop}", status=302, headers={"Location": f"/{hop - 1}"})
    assert Fetcher().get(f"{site.url}/{limits.FETCH_REDIRECTS}") == b"here"
    with pytest.raises(DeadLinkError, match="redirects more"):
        Fetcher().get(f"{site.url}/{limits.FETCH_REDIRECTS + 1}")


def test_a_redirect_cannot_name_a_file(site, tmp_path):
    (tmp_path / "secret").write_text("secret")
    with pytest.raises(DeadLinkError, match="not a web address"):
        Fetcher().get(site.serve("/a", status=302, headers={"Location": (tmp_path / "secret").as_uri()}))


def test_a_declared_length_past_the_limit_is_refused(site):
    with pytest.raises(TooLargeError):
        Fetcher().get(site.serve("/a", headers={"Content-Length": limits.IMAGE_BYTES + 1}))


def test_a_compressed_body_is_inflated_only_up_to_the_limit(site):
    zipped = {"Content-Encoding": "gzip"}
    assert web.download(site.serve("/small", gzip.compress(b"text"), headers=zipped), 100).data == b"text"
    url = site.serve("/bomb", gzip.compress(bytes(100_000_000), 1), headers=zipped)
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            web.download(url, 1_000_000)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_a_trickle_meets_the_deadline(site, monkeypatch, start):
    def trickle(request):
        request.wfile.write(start)
        for _ in range(400):
            request.wfile.write(b"x")
            time.sleep(0.02)

    monkeypatch.setattr(limits, "FETCH_SECONDS", 0.3)
    with pytest.raises(DeadLinkError, match="did not finish"):
        Fetcher().get(site.route("/a", trickle))


def test_half_a_body_is_not_taken_for_whole(site):
    with pytest.raises(DeadLinkError, match="broke off"):
        web.download(site.serve("/a", b"half", headers={"Content-Length": 8}), 100)


def test_an_error_does_not_quote_the_url(site):
    with pytest.raises(DeadLinkError, match="404") as caught:
        Fetcher().get(f"{site.url}/gone?signature=secret")
    assert "secret" not in str(caught.value)


def test_retry_after_is_seconds_or_a_date():
    assert web.seconds_to_wait("7") == 7
    assert web.seconds_to_wait(formatdate(time.time() + 1000, usegmt=True)) == pytest.approx(1000, abs=60)
    assert web.seconds_to_wait("soon") is None


def test_paths_and_storage_are_for_local_users_only(tmp_path):
    path = tmp_path / "a [1]*.jpg"
    path.write_bytes(b"bytes")
    fsspec.filesystem("memory").pipe("/bucket/a.jpg", b"bytes")
    for location in (str(path), f"file://{path}", "memory://bucket/a.jpg"):
        assert Fetcher().get(location) == b"bytes"
        with pytest.raises(MultiCheckError, match="server are not read"):
            Fetcher(trusted=False).get(location)


def test_a_storage_chain_is_no_way_round_the_address_rule(site):
    with pytest.raises(MultiCheckError, match="Cannot read"):
        Fetcher().get(f"file://a::{site.serve('/a', b'secret')}")
    assert site.asked == []


def test_the_service_fetcher_tries_once_and_keeps_nothing(site, empty_home):
    fetcher = Fetcher(trusted=False)
    assert fetcher.get("data:image/png;base64," + base64.b64encode(b"\0\xff").decode()) == b"\0\xff"
    with pytest.raises(DeadLinkError, match="503"):
        fetcher.get(site.serve("/busy", status=503))
    assert site.asked == ["/busy"]
    assert not empty_home.exists()
