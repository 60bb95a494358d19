import pytest

from jobfabric.jobgroups.broker_support.progress import Progress, Reading

# Each reading is the second, the messages in the source, and those acknowledged so far.
CASES = {
    "idle": ([(0, 0, 7), (500, 0, 7)], False),
    "a message has just come": ([(0, 0, 7), (500, 0, 7), (505, 1, 7)], False),
    "a steady flow": ([(0, 5, 0), (200, 5, 900), (400, 5, 1800)], False),
    "a backlog that is being worked off": ([(0, 90, 0), (5, 80, 10), (5.1, 80, 10)], False),
    "room was made": ([(0, 9, 0), (5, 9, 0), (10, 0, 9)], False),
    "full from the start": ([(0, 9, 3), (1, 9, 3)], True),
    "full since some time": ([(0, 0, 0), (5, 7, 2), (10, 8, 2)], True),
}


@pytest.mark.parametrize(("readings", "stuck"), CASES.values(), ids=CASES)
def test_a_shovel_is_stuck_only_if_messages_wait_and_none_is_taken(readings, stuck):
    progress = Progress(Reading(*readings[0]))
    for reading in readings[1:]:
        progress.note(Reading(*reading))
    assert progress.is_stuck(waiting=progress.last.messages) is stuck
