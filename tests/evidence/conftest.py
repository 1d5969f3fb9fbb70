import pytest


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    from tests.evidence.encoders import save_resnet  # which loads torch

    folder = tmp_path_factory.mktemp("resnet")
    save_resnet(folder)
    return folder
