import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from multicheck import Pair, Verifier, limits
from tests import image_cases
from tests.serving.inputs import ARTICLE, PAIR, card, encoded, upload, web_page
from tests.serving.services import metric

pytestmark = pytest.mark.ray

JSON = {"Content-Type": "application/json"}


def assert_problem(response, status, field=None):
    body = response.json()
    assert (response.status_code, body.get("field")) == (status, field), body
    assert set(body) == {"error", "field", "request_id"}
    assert body["request_id"] == response.headers["x-request-id"]


def test_concurrent_requests_each_get_the_verdict_that_python_gives(client, tiny_bundle):
    images = [card("Bridge closed"), card("Road open"), None]
    pairs = [
        Pair(id=str(n), claim=f"Claim {n} " * (n + 1), document=ARTICLE[n:], claim_image=images[n % 3])
        for n in range(12)
    ]

    def ask(pair):
        files = {"claim_image": pair.claim_image} if pair.claim_image else None
        return client.post("/v1/verify", data=pair.model_dump(include={"id", "claim", "document"}), files=files).json()

    with ThreadPoolExecutor(len(pairs)) as pool:
        answers = list(pool.map(ask, pairs))
    for answer, verdict in zip(answers, Verifier.load(tiny_bundle).verify(pairs), strict=True):
        expected = verdict.model_dump(mode="json")
        assert answer.pop("probabilities") == pytest.approx(expected.pop("probabilities"), abs=1e-4)
        assert answer.pop("confidence") == pytest.approx(expected.pop("confidence"), abs=1e-4)
        assert answer == expected


def test_an_image_is_the_same_as_an_upload_as_base64_and_as_a_data_uri(client):
    image = card("Ferry cancelled")
    uploaded = client.post("/v1/verify", data=PAIR, files={"document_image": image}).json()
    assert uploaded["document_ocr"] == "Ferry cancelled"
    for form in (encoded(image), f"data:image/png;base64,{encoded(image)}"):
        assert client.post("/v1/verify", json=PAIR | {"document_image": form}).json() == uploaded


@pytest.mark.parametrize("name", image_cases.cases())
def test_an_image_in_any_format_is_judged_like_its_plain_twin(client, name):
    case = image_cases.cases()[name]
    twin = client.post("/v1/verify", data=PAIR, files={"claim_image": case.twin}).json()
    variant = client.post("/v1/verify", data=PAIR, files={"claim_image": (case.file_name, case.variant)}).json()
    assert variant["claim_ocr"] == case.text
    assert variant["probabilities"] == pytest.approx(twin["probabilities"], abs=0.01)


def test_images_of_any_shape_are_judged(client):
    for case in image_cases.shapes().values():
        verdict = client.post("/v1/verify", data=PAIR, files={"claim_image": (case.file_name, case.variant)}).json()
        assert verdict.get("claim_ocr") == case.text, case.file_name


def test_a_file_that_is_no_image_is_refused_with_the_reason(client):
    for data, reason in image_cases.refused().values():
        response = client.post("/v1/verify", data=PAIR, files={"document_image": ("photo.jpg", data)})
        assert_problem(response, 413 if reason == "limit" else 422, "document_image")
        assert reason in response.json()["error"]


def test_ocr_runs_for_null_or_a_blank_box_and_given_text_is_used_even_if_empty(client):
    image = card("Market moves")
    pair = PAIR | {"claim_image": encoded(image)}
    for given, expected in [(None, "Market moves"), ("", ""), ("corrected", "corrected")]:
        assert client.post("/v1/verify", json=pair | {"claim_ocr": given}).json()["claim_ocr"] == expected
    form = client.post("/v1/verify", data=PAIR | {"claim_ocr": ""}, files={"claim_image": image})
    assert form.json()["claim_ocr"] == "Market moves"


def test_a_viral_image_is_read_once(client):
    pair = PAIR | {"claim_image": encoded(card("Shared widely"))}
    before = metric(client, "stage_seconds_count", stage="ocr")
    with ThreadPoolExecutor(6) as pool:
        texts = set(pool.map(lambda _: client.post("/v1/verify", json=pair).json()["claim_ocr"], range(6)))
    assert texts == {"Shared widely"}
    assert metric(client, "stage_seconds_count", stage="ocr") == before + 1


def test_a_form_takes_a_long_document_and_a_text_file(client):
    document = "word " * 300_000
    boxes = client.post("/v1/verify", data={"document": document}, files={"claim": ("claim.txt", b"A claim.")})
    assert boxes.json() == client.post("/v1/verify", json={"claim": "A claim.", "document": document}).json()
    assert boxes.status_code == 200


def test_a_lone_surrogate_is_judged(client):
    body = json.dumps(PAIR | {"claim": "broken \ud83d emoji", "id": "\udc00"})
    assert client.post("/v1/verify", content=body, headers=JSON).json()["id"] == "\ufffd"


def test_a_source_fills_the_document(client):
    assert client.post("/v1/source", files={"source": web_page()}).json()["document"] == ARTICLE
    from_source = client.post("/v1/verify", data={"claim": "It is open."}, files={"source": web_page()})
    assert from_source.json() == client.post("/v1/verify", json={"claim": "It is open.", "document": ARTICLE}).json()


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"document": "Evidence."}, 422, "claim"),
        ({"claim": "A claim."}, 422, "document"),
        (PAIR | {"claim": float("nan")}, 422, "claim"),
        (PAIR | {"claim_imgae": "x"}, 422, "claim_imgae"),
        (PAIR | {"claim_image": encoded(b"not an image")}, 422, "claim_image"),
        (PAIR | {"document_image": ["x"]}, 422, "document_image"),
        (PAIR | {"source": encoded(b"<html><body></body></html>")}, 422, "source"),
        (PAIR | {"document": "x" * (limits.TEXT_CHARACTERS + 1)}, 413, "document"),
        ([PAIR], 422, None),
    ],
)
def test_bad_input_names_its_field(client, fields, status, field):
    assert_problem(client.post("/v1/verify", content=json.dumps(fields), headers=JSON), status, field)


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        (b"\xff\xd8\xff\xe0", "application/json", 400),
        (b"[" * 100_000, "application/json", 400),
        (b"--x\r\nnonsense", "multipart/form-data; boundary=y", 400),
        (b"", "multipart/form-data", 400),
        (b'{"claim": "x"}', "application/x-www-form-urlencoded", 422),
        (b"hello", "text/plain", 415),
    ],
    ids=["binary", "nested", "wrong boundary", "no boundary", "curl -d", "text"],
)
def test_a_malformed_body_is_refused_in_the_same_shape(client, body, kind, status):
    assert_problem(client.post("/v1/verify", content=body, headers={"Content-Type": kind}), status)


def test_unknown_routes_and_methods_answer_in_the_same_shape(client):
    assert_problem(client.get("/v2/verify"), 404)
    assert_problem(client.get("/v1/verify"), 405)


@pytest.mark.parametrize("field", ["claim_image", "source"])
def test_a_path_on_the_server_is_never_read(client, tmp_path, field):
    file = tmp_path / "private.bin"
    file.write_bytes(card("Private") if field == "claim_image" else web_page())
    for location in (str(file), file.as_uri()):
        assert_problem(client.post("/v1/verify", json=PAIR | {field: location}), 422, field)


def test_a_private_address_is_not_fetched(client, site):
    assert_problem(client.post("/v1/verify", json=PAIR | {"claim_image": f"{site.url}/lead.png"}), 422, "claim_image")
    assert_problem(client.post("/v1/source", json={"source": f"{site.url}/story"}), 422, "source")
    assert site.asked == []


def test_links_are_fetched_where_allowed_and_a_dead_one_flags_the_verdict(keyed, site):
    pair = {"claim": "It is open.", "claim_image": f"{site.url}/gone.png", "source": f"{site.url}/story"}
    verdict = keyed.client.post("/v1/verify", json=pair).json()
    assert verdict["document_ocr"] == "Bridge reopens"
    assert verdict["needs_review"]
    assert any(warning.startswith("claim_image: ") for warning in verdict["warnings"])


def test_a_bad_pair_does_not_fail_its_neighbours(client):
    pairs = [PAIR, PAIR | {"id": "bad", "claim_image": "AAAA"}, 7, PAIR | {"id": 12, "claim": []}, PAIR | {"id": "z"}]
    verdicts = client.post("/v1/verify/batch", json={"pairs": pairs}).json()["verdicts"]
    assert [verdict["id"] for verdict in verdicts] == ["0", "bad", "2", "12", "z"]
    assert ["label" in verdict for verdict in verdicts] == [True, False, False, False, True]
    assert set(verdicts[1]) == {"id", "error"}
    assert verdicts[1]["error"].startswith("claim_image: ")


def test_the_largest_batch_is_judged_and_a_larger_one_refused(client):
    full = client.post("/v1/verify/batch", json={"pairs": [PAIR] * limits.BATCH_PAIRS}).json()["verdicts"]
    assert sum("label" in verdict for verdict in full) == limits.BATCH_PAIRS
    assert_problem(client.post("/v1/verify/batch", json={"pairs": [PAIR] * (limits.BATCH_PAIRS + 1)}), 413, "pairs")


def test_an_oversized_body_is_refused_before_it_is_sent(service):
    with upload(service, limits.BODY_BYTES + 1) as request:
        assert_problem(request.answer(), 413)


def test_an_oversized_body_of_unknown_length_is_refused(client):
    chunks = (b" " * 1_000_000 for _ in range(limits.BODY_BYTES // 1_000_000 + 1))
    assert_problem(client.post("/v1/verify", content=chunks, headers=JSON), 413)


def test_ocr_alone(client):
    assert client.post("/v1/ocr", files={"image": card("Only text")}).json()["text"] == "Only text"
    assert_problem(client.post("/v1/ocr", files={"image": b"nothing"}), 422, "image")
    assert_problem(client.post("/v1/ocr", json={}), 422, "image")


def test_the_service_says_which_model_answers(client, tiny_bundle):
    verifier, described = Verifier.load(tiny_bundle), client.get("/v1/model").json()
    assert (described["model"], described["fingerprint"]) == (verifier.name, verifier.fingerprint)


def test_a_clients_request_id_comes_back(client):
    assert client.get("/healthz", headers={"X-Request-ID": "mine"}).headers["x-request-id"] == "mine"


def test_metrics_count_verdicts_by_model_and_label(client):
    verdict = client.post("/v1/verify", json=PAIR).json()
    counters = [
        ("verdicts_total", {"model": "tiny", "label": verdict["label"]}, 1),
        ("reviews_total", {"model": "tiny"}, verdict["needs_review"]),
        ("stage_seconds_count", {"model": "tiny", "stage": "model"}, 1),
        ("requests_total", {"route": "/v1/verify", "status": "200"}, 1),
    ]
    expected = [metric(client, name, **labels) + step for name, labels, step in counters]
    client.post("/v1/verify", json=PAIR)
    assert [metric(client, name, **labels) for name, labels, _ in counters] == expected


def test_every_example_in_the_openapi_document_runs(client):
    posts = {path: item["post"] for path, item in client.get("/openapi.json").json()["paths"].items() if "post" in item}
    assert len(posts) == 4
    for path, operation in posts.items():
        for example in operation["requestBody"]["content"]["application/json"]["examples"].values():
            response = client.post(path, json=example["value"])
            assert response.status_code == 200
            assert '"error"' not in response.text


def test_what_users_send_reaches_neither_logs_nor_caches(plain, session_home):
    secret = {"claim": "zebra pancake", "document": "zebra pancake", "claim_image": encoded(card("zebra pancake"))}
    assert plain.client.post("/v1/verify", json=secret).json()["claim_ocr"] == "zebra pancake"
    assert plain.client.post("/v1/verify", json=secret | {"document_image": "zebra pancake!"}).status_code == 422
    logs = {Path(file.path) for process in plain.processes() for file in process.open_files() if "logs" in file.path}
    assert any("Ingress" in log.name for log in logs)
    files = [*logs, *(path for path in session_home.rglob("*") if path.is_file())]
    assert [path for path in files if b"zebra pancake" in path.read_bytes()] == []
