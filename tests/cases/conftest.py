import logging

import pytest


@pytest.fixture
def said(caplog):
    """What has been printed about the input so far."""
    caplog.set_level(logging.INFO, logger="dubio")
    return lambda: "\n".join(caplog.messages)
