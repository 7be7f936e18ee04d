"""What the tests of the Triton backend share."""

import pytest


@pytest.fixture(scope="module")
def triton_backend(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_DEFAULT_BACKEND", "wavesmith")
        patch.setenv("WAVESMITH_MCPU", "gfx942")
        patch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
