"""Starting and stopping the long-lived processes: `serve`, `worker` and `demo`."""
