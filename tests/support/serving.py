"""A WSGI application on loopback, in a thread of this process."""

import threading
from contextlib import contextmanager

from werkzeug.serving import WSGIRequestHandler, make_server


class _Quiet(WSGIRequestHandler):
    """Its log would land in the standard error of a command under test."""

    def log(self, *_):
        pass


@contextmanager
def serving(app, threaded=True):
    """Yields its address."""
    server = make_server("127.0.0.1", 0, app, threaded=threaded, request_handler=_Quiet)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()
