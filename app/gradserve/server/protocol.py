"""HTTP with a limit on a request's head, which uvicorn would hold in memory however long it got."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gradserve.limits import MIB


class BoundedHead(HttpToolsProtocol):
    _held = 0  # bytes since the last piece of a body, or the end of a request

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > MIB and not self.transport.is_closing():
            self.send_400_response(f"The request's line and headers are over {MIB:,} bytes.")

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()
