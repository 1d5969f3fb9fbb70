"""What `make gpu-check` says of a run that went wrong."""

from benchmarks.gpu_check import summary

#: As pytest writes it when it is interrupted: the test that was running has no name.
REPORT = """<testsuites><testsuite>
<testcase name="test_a"/><testcase name="test_b"><skipped/></testcase>
<testcase name="test_c"><failure message="CUDA error:&#10;device-side assert"/></testcase>
<testcase name="test_d"><error message="failed on setup"/></testcase><testcase time="0.0"/>
</testsuite></testsuites>"""


def test_the_summary_names_the_first_failures(tmp_path):
    (tmp_path / "report.xml").write_text(REPORT, encoding="utf-8")
    assert summary(tmp_path / "report.xml").splitlines() == [
        "1 passed, 2 failed, 1 skipped",
        "  - test_c: CUDA error: device-side assert",
        "  - test_d: failed on setup",
    ]
