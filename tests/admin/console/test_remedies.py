"""Advice for a terminal is put in the console's words."""

import pytest

from jobfabric.admin.console.remedies import reworded, without_commands


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("there is already a schedule 'a'; use `schedule edit` to change it", "; choose another name"),
        (
            "it will be missed. `schedule run a --date 2027-01-04` makes up for it",
            "business date 2027-01-04 makes up for it",
        ),
        (
            "there is no run 'a'; `run list` shows those that are retained",
            "the Runs page shows those that are retained",
        ),
        ("there is no limit 'a'; `limit list` shows those that there are", "there is no limit 'a'"),
    ],
)
def test_a_remedy_names_a_control_or_is_left_out(said, shown):
    assert without_commands(said).endswith(shown)


def test_a_jobs_own_error_keeps_its_words():
    error = "the export failed; try `pg_dump --clean` by hand"
    assert reworded(error) == error
