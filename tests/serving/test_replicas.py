from multicheck import Verifier
from multicheck.schema import LoadedPair, Side
from multicheck.serving.replicas import Failure, outcomes


def test_a_pair_that_breaks_the_model_fails_alone(tiny_bundle):
    verifier = Verifier.load(tiny_bundle)
    good = LoadedPair("good", Side("It rained."), Side("It rained all day."))
    bad = LoadedPair("bad", Side("It rained.", image=b"no image"), Side("It rained all day."))
    before, failed, after = outcomes(verifier, [good, bad, good])
    assert isinstance(failed, Failure)
    assert [before] == [after] == verifier.judge([good])
