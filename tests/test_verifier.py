from multicheck import Pair, Verifier
from multicheck.model.paper import Paper


def test_a_pair_that_breaks_the_model_fails_alone_and_is_not_quoted(tiny_bundle, monkeypatch, caplog):
    def prepare(model, pairs, cache):
        for pair in pairs:
            if pair.claim.text == "A secret.":
                raise IndexError(pair.claim.text)
        return working(model, pairs, cache)

    working, verifier = Paper.prepare, Verifier.load(tiny_bundle)
    monkeypatch.setattr(Paper, "prepare", prepare)
    good, bad = (Pair(id="7", claim=claim, document="It rained all day.") for claim in ("It rained.", "A secret."))
    before, failed, after = verifier.verify([good, bad, good])
    assert [before] == [after] == verifier.verify([good])
    assert (failed.id, failed.label) == ("7", None)
    assert failed.error == "The model could not judge this pair. It raised IndexError."
    assert "IndexError" in caplog.text
    assert "secret" not in caplog.text
