"""What `jobfabric demo` adds to the library: a job that is sure to need its retry."""

from jobfabric.workers import Context, JobGroup

catalogue = JobGroup("catalogue", "The library's link to the national catalogue")


@catalogue.job(retries=2, retry_delay="1s")
async def sync(ctx: Context) -> str:
    """Fetch new titles from a catalogue that never answers the first call."""
    print("calling the national catalogue")
    if ctx.attempt == 1:
        raise ConnectionError("the catalogue did not answer")
    return "in step with the catalogue"
