"""A proxy on loopback that ends TLS, adds no header, and gives each connection to the next of its servers."""

import asyncio
import ssl
import threading
from contextlib import contextmanager, suppress
from itertools import cycle
from urllib.parse import urlsplit


async def _pass_on(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


@contextmanager
def tls_proxy(certificates, *urls):
    """Gives its address."""
    tls, ports = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), cycle(urlsplit(url).port for url in urls)
    tls.load_cert_chain(certificates.server_certificate, certificates.server_key)

    async def link(reader, writer):
        with suppress(asyncio.CancelledError):
            back_reader, back_writer = await asyncio.open_connection("127.0.0.1", next(ports))
            await asyncio.gather(_pass_on(reader, back_writer), _pass_on(back_reader, writer))

    async def close():
        server.close()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.sleep(0)

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    server = asyncio.run_coroutine_threadsafe(asyncio.start_server(link, "127.0.0.1", 0, ssl=tls), loop).result()
    try:
        yield f"https://localhost:{server.sockets[0].getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
