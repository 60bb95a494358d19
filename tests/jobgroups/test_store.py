"""The store's jobs as `serve` hosts them, and the `restore` command."""

from pathlib import Path

from tests.support.commands import Commands
from tests.support.waiting import eventually


def test_serve_hosts_the_jobs_and_a_backup_can_be_restored(tmp_path):
    with Commands(tmp_path, JOBFABRIC_BACKUP_DIR="safe") as commands:
        serve = commands.serve()
        with commands.client("system") as system, commands.client() as client:

            def result_of(job, **params):
                run_id = system.enqueue(f"store/{job}", params)
                run = eventually(lambda: (run := system.run(run_id))["finished_at"] and run)
                assert run["state"] == "succeeded", run
                return run["result"]

            eventually(system.workers)
            whens = {each["name"]: each["when"] for each in system.schedules()}
            assert whens == {"store-nightly-backup": "at 03:30", "store-retention": "17 * * * *"}
            assert client.schedules() == client.workers() == []
            system.pause_all()
            assert "max_age" in commands.error("job", "enqueue", "store/retention", "-pmax_age=old", "--tenant=system")

            assert result_of("shrink")["bytes"] > 0
            assert result_of("retention")["runs"] == 0
            assert result_of("retention", max_age="0s")["runs"] == 2
            client.create_token("leaver", "viewer")
            file = Path(result_of("backup")["file"])
            client.revoke_token("leaver")
            client.create_tenant("newer")
        assert file.parent == tmp_path / "safe"
        assert "stop every `jobfabric serve`" in commands.error("restore", file)
        assert serve.stop() == 0

        done = commands.json("restore", file)
        assert Path(done["replaced"]).is_file() and done["lost"] == 0  # the backup's own run is carried over
        commands.serve()
        with commands.client() as client:
            assert [tenant["name"] for tenant in client.tenants()] == ["default", "system"]
            assert "restored" in {alert["kind"] for alert in client.alerts()}
            assert all(token["revoked_at"] for token in client.tokens() if token["name"] == "leaver")
