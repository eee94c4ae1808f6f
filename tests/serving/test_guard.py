import ipaddress

import httpx
import pytest

from multicheck.errors import MultiCheckError
from multicheck.serving.settings import Settings, key_digest
from tests.serving.inputs import PAIR, upload
from tests.serving.services import KEY, eventually


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.org", "127.0.0.1.example.org"])
def test_any_address_but_loopback_needs_a_key(host):
    with pytest.raises(MultiCheckError, match="MULTICHECK_API_KEY"):
        Settings().check_host(host)
    Settings(api_key_sha256=key_digest(b"key")).check_host(host)


def test_settings_hold_no_key_and_a_blank_key_is_none(monkeypatch):
    monkeypatch.setenv("MULTICHECK_API_KEY", KEY)
    assert Settings.from_environment().api_key_sha256 == key_digest(KEY.encode())
    monkeypatch.setenv("MULTICHECK_API_KEY", " ")
    assert Settings.from_environment().api_key_sha256 is None


@pytest.mark.parametrize(("name", "message"), [("DEADLINE", "Did you mean 'deadline_s'"), ("THREADS", "greater than")])
def test_a_wrong_setting_is_named(monkeypatch, name, message):
    monkeypatch.setenv(f"MULTICHECK_SERVE_{name}", "0")
    with pytest.raises(MultiCheckError, match=f"MULTICHECK_SERVE_{name}: .*{message}"):
        Settings.from_environment()


@pytest.mark.ray
class TestWithoutKey:
    def test_every_socket_is_on_loopback(self, plain):
        hosts = {connection.laddr.ip for process in plain.processes() for connection in process.net_connections()}
        assert hosts
        assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts

    @pytest.mark.parametrize(
        "headers",
        [
            {"Origin": "https://example.org"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Host": "example.org", "Origin": "http://example.org"},
            {"Host": "localhost.example.org"},
        ],
    )
    def test_a_foreign_page_cannot_drive_the_service(self, client, headers):
        response = client.post("/v1/verify", data=PAIR, headers=headers)
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers

    @pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
    def test_its_own_page_can(self, client, host):
        assert client.post("/v1/verify", data=PAIR, headers={"Host": host, "Origin": f"http://{host}"}).is_success


@pytest.mark.ray
class TestWithKey:
    @pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"X-API-Key": "é".encode()}])
    def test_the_api_and_the_metrics_need_the_key(self, keyed, headers):
        paths = [path for path in keyed.client.get("/openapi.json").json()["paths"] if path != "/healthz"]
        statuses = {httpx.get(keyed.url + path, headers=headers, timeout=60).status_code for path in paths}
        assert statuses == {401}

    def test_the_key_works_in_either_header_and_under_any_host_name(self, keyed):
        for headers in ({"Authorization": f"bearer {KEY}"}, {"X-API-Key": KEY, "Host": "checks.example.org"}):
            assert httpx.post(f"{keyed.url}/v1/verify", json=PAIR, headers=headers, timeout=60).status_code == 200

    @pytest.mark.parametrize("path", ["/", "/docs", "/openapi.json", "/healthz"])
    def test_the_page_and_the_health_check_need_none(self, keyed, path):
        assert httpx.get(keyed.url + path, timeout=60).status_code == 200

    def test_a_full_service_answers_429_and_frees_its_room_at_the_deadline(self, keyed):
        def refusal():
            response = keyed.client.post("/v1/verify", json=PAIR)
            return response if response.status_code == 429 else None

        # A body this large takes all the room.
        with upload(keyed.url, 20_000_000, KEY) as stalled:
            keyed.client.get("/healthz")
            assert int(eventually(refusal).headers["Retry-After"]) > 0
            assert keyed.client.get("/healthz").status_code == 200
            late = stalled.answer()
        assert (late.status_code, late.json()["field"]) == (504, None)
        assert keyed.client.post("/v1/verify", json=PAIR).status_code == 200
