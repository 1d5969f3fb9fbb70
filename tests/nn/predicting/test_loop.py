import pytest
import torch

import dubio
from dubio.nn import Softmax
from dubio.nn.predicting.loop import predict_batches, report_refusals

HEAD = Softmax(1, 2)


def read(indices):
    if unreadable := {2, 9} & set(indices.tolist()):
        raise dubio.InputError(f"{min(unreadable)} is unreadable.")
    return torch.from_numpy(indices).float()[:, None]


@pytest.mark.parametrize("size", [1, 4, 50])
def test_an_unreadable_image_costs_no_other_its_prediction(size):
    refusals = {}
    batches = list(predict_batches(HEAD, read, 10, size, refusals))
    assert [index for batch in batches for index in batch.indices] == [0, 1, 3, 4, 5, 6, 7, 8]
    assert {index: str(why) for index, why in refusals.items()} == {i: f"{i} is unreadable." for i in (2, 9)}
    for indices, _, prediction in batches:
        assert len(indices) <= size and not prediction.probabilities.requires_grad
        torch.testing.assert_close(prediction, HEAD(read(indices)))


def test_a_caller_that_takes_no_refusals_is_stopped():
    with pytest.raises(dubio.InputError, match="2 is unreadable"):
        list(predict_batches(HEAD, read, 10, 4))


def test_a_run_with_no_usable_image_is_refused():
    refusals = {0: dubio.InputError("first"), 1: dubio.InputError("second")}
    report_refusals(refusals, 3)
    with pytest.raises(dubio.InputError, match="first"):
        report_refusals(refusals, 2)


def test_only_an_image_that_does_not_fit_in_memory_is_left_out():
    def model(images):
        if len(images) > 2 or 5 in images:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return images

    refusals = {}
    batches = list(predict_batches(model, torch.from_numpy, 8, 4, refusals))
    assert torch.cat([batch.prediction for batch in batches]).tolist() == [0, 1, 2, 3, 4, 6, 7]
    assert list(refusals) == [5] and "does not fit in the free memory" in str(refusals[5])
