import math

import pytest

from dubio import InputError

torch = pytest.importorskip("torch")
from dubio.nn import Calibration  # noqa: E402


@pytest.fixture
def fitted():
    return Calibration().fit(torch.empty(200_000).exponential_(generator=torch.Generator().manual_seed(0)))


def test_an_exponential_score_is_its_own_surprise(fitted):
    scores = torch.tensor([0.1, math.log(2), math.log(100), math.log(1000)])
    torch.testing.assert_close(fitted(scores), scores / (scores + math.log(100)), atol=0.005, rtol=0)


def test_order_is_kept_far_into_both_tails(fitted):
    far = 1.5 ** torch.arange(1.0, 150)
    values = fitted(torch.cat([-far.flip(0)[100:], torch.linspace(-1, 1.4, 100), far]))
    assert (values.diff() > 0).all()
    assert 0 < values[0] < values[-1] < 1


def test_infinities_reach_the_ends_and_nan_stays(fitted):
    values = fitted(torch.tensor([-math.inf, math.inf, math.nan]))
    assert values[:2].tolist() == [0, 1]
    assert values[2].isnan()


@pytest.mark.parametrize("level", [0.0, -40.0])
@pytest.mark.parametrize("tied", [900, 1000])
def test_tied_scores_leave_it_increasing(level, tied):
    calibration = Calibration().fit(level + torch.cat([torch.zeros(tied), torch.linspace(0, 5, 1000 - tied)]))
    assert (calibration(level + torch.tensor([-1.0, 0, 1, 10, 1e4])).diff() > 0).all()


def test_it_is_saved_with_the_state(fitted):
    loaded = Calibration()
    loaded.load_state_dict(fitted.state_dict())
    scores = torch.linspace(-3, 30, 24).reshape(2, 3, 4)
    assert torch.equal(loaded(scores), fitted(scores))


def test_misuse_is_refused():
    with pytest.raises(InputError, match="finite"):
        Calibration().fit(torch.full((20,), math.nan))
    with pytest.raises(InputError, match="fit"):
        Calibration()(torch.zeros(3))
