"""G7 and G8 through some months of people's changes."""

from tests.people import batch, machine


def test_no_period_runs_twice_and_none_is_missing_out_of_sight():
    machine.run(1, stories=3)
    assert machine.tally["firings kept at their old times"] and machine.tally["verdicts with work undone"]
    assert machine.tally["firings skipped or moved"] and machine.tally["blackouts"]


def test_no_step_runs_twice_or_before_its_inputs_and_each_date_can_be_finished():
    machine.run(1, 2, batch.Batch, steps=25)
    assert machine.tally["attempts of pay"]
