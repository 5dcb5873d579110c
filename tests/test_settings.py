import pytest

import brdemo
from brdemo import settings
from brdemo.errors import InputError


@pytest.mark.parametrize("name", ["opencv", "Decord", "", None])
def test_unknown_decoder_is_rejected(name):
    with brdemo.decoding_with("decord"):
        with pytest.raises(InputError, match=f"{name!r}.*pyav, decord"), brdemo.decoding_with(name):
            pass
        assert settings.get_decoder() == "decord"
