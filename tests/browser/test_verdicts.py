"""What a reader sees of a fit to real measurements."""

import nist
import pytest

MEASUREMENTS = nist.FOLDER.parent / "measurements"


def fit_on_the_workbench(tab, formula):
    tab.go("Workbench")
    tab.page.get_by_role("textbox", name="Formula").fill(formula)
    tab.page.keyboard.press("Control+Enter")
    tab.settle()


@pytest.mark.skipif(not MEASUREMENTS.is_dir(), reason="the shared tables are absent")
def test_the_z_peak_is_called_no_gaussian_and_pantheon_is_fitted_with_its_covariance(tab):
    tab.open("data")
    tab.page.locator("input[type=file]").first.set_input_files(MEASUREMENTS / "z-histogram.csv")
    tab.sees("z-histogram.csv")
    tab.settle()
    fit_on_the_workbench(tab, "N/(s*sqrt(2*pi))*exp(-(m - M)^2/(2*s^2)) + B*exp(-(m - 60)/tau)")
    tab.sees("χ² rejects this formula (χ² = 746.0 on 55 degrees of freedom")
    tab.screenshot("z-peak", 1000)

    tab.open("data")
    tab.page.locator("input[type=file]").first.set_input_files(MEASUREMENTS / "pantheon.csv")
    tab.sees("pantheon.csv")
    tab.settle()
    tab.click("dmb")
    if not tab.page.get_by_role("button", name="Covariance matrix").is_visible():
        tab.unfold("Target, features")
    tab.click("Covariance matrix")
    tab.page.locator("input[type=file]").last.set_input_files(MEASUREMENTS / "pantheon-systematics.csv")
    tab.sees("pantheon-systematics.csv")
    tab.settle()
    fit_on_the_workbench(tab, "M + 5*log10(z*(1 + (1 - q0)*z/2 + k*z^2))")
    tab.sees("The formula describes the data: χ² = 38.3 on 37 degrees of freedom")
    tab.sees("-0.523 ± 0.086")
    tab.screenshot("pantheon", 1000)


@pytest.mark.skipif(not MEASUREMENTS.is_dir(), reason="the shared tables are absent")
def test_a_list_of_masses_gets_a_voigt_and_a_rival_and_pantheon_gets_its_cosmology(tab):
    tab.open("data")
    tab.page.locator("input[type=file]").first.set_input_files(MEASUREMENTS / "z-masses.csv")
    tab.sees("Each row is an event")
    tab.settle()
    tab.click("fit the distribution of")
    tab.type("From", "60")
    tab.type("To", "120")
    tab.sees("10,851 events lie between 60 and 120")
    tab.screenshot("events", 1000)
    fit_on_the_workbench(tab, "N*voigt(M, m, s, g) + B*exp(-(M - 60)/tau)")
    tab.sees("90.761 ± 0.029")
    tab.unfold("Starts, constraints")
    tab.type("Quantities that follow", "Gamma = 2*g")
    tab.sees("3.20 ± 0.13")
    tab.click("Compare", "tab")
    tab.page.get_by_role("combobox", name="Compare with").fill("N*gauss(M, m, s) + B*exp(-(M - 60)/tau)")
    tab.page.keyboard.press("Enter")
    tab.sees("a local significance of 23.7σ")
    tab.page.keyboard.press("Escape")
    tab.screenshot("voigt", 1750)

    tab.open("data")
    tab.page.locator("input[type=file]").first.set_input_files(MEASUREMENTS / "pantheon.csv")
    tab.sees("pantheon.csv")
    tab.settle()
    tab.click("dmb")
    fit_on_the_workbench(tab, "M + 5*log10((1 + z)*integral(1/sqrt(Om*(1 + u)^3 + 1 - Om), u, 0, z))")
    tab.sees("The formula describes the data")
    assert r"\int" in tab.mathematics()
    tab.screenshot("cosmology", 1100)
