"""The peaks of spectra, against the Gaussians that they were drawn from."""

import numpy as np
import pytest

from recolab.tpc.evaluation.spectra import find_peaks


@pytest.mark.parametrize("count", [60, 2000, 200_000])
def test_peaks_have_their_places_and_widths(count):
    rng = np.random.default_rng(count)
    centres, sigmas = np.array([0.8, 1.0, 4.0]), np.array([0.02, 0.03, 0.2])
    values = np.append(rng.normal(centres, sigmas, (count, 3)), rng.uniform(0, 6, count))
    peaks, error = find_peaks(values, 0, 6), 4 / count**0.5 + 0.01
    assert len(peaks) == 3 and (abs(peaks["centre"] - centres) < error * sigmas).all()
    np.testing.assert_allclose(peaks["sigma"], sigmas, rtol=error)
    np.testing.assert_allclose(peaks["count"], count, rtol=error)


def test_a_continuum_has_no_peak():
    rng = np.random.default_rng(0)
    spectra = [rng.uniform(1, 5, 20_000), rng.exponential(1, 5000), rng.uniform(0, 6, 300), []]
    assert [len(find_peaks(np.array(values), 0, 6)) for values in spectra] == [0, 0, 0, 0]
