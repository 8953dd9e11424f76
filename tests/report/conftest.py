import pytest

from surefloor.report import figures, over_time


@pytest.fixture
def unrendered(monkeypatch):
    """Skip the charts, which take most of the time, in tests of the words alone."""
    for module in (figures, over_time):
        monkeypatch.setattr(module, "as_svg", lambda *_: "")
