import pytest


@pytest.fixture(scope="session")
def simulated():
    """300 H(125) -> h(40) h(40) events. The commands' tests share their cache entry."""
    from recolab.jets.source import JetSource

    return JetSource(processes=["light_higgs"], events=300, workers=1)


@pytest.fixture(scope="session")
def light_higgs(simulated):
    return simulated.samples[0]
