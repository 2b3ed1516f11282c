"""A multipart form whose `file` goes straight to a file of ours, in one copy."""

import io
from collections.abc import Iterable, Mapping

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from gradserve import limits
from gradserve.errors import Invalid, TooLarge
from gradserve.server.api.spool import Spool

MAX_FIELDS = 100


class Form:
    def __init__(self, parameters: Mapping[bytes, bytes], file: Spool) -> None:
        self.has_file = False
        self.filename: str | None = None
        self._file = file
        self._part: Spool | io.BytesIO = file
        self._fields: list[tuple[str, io.BytesIO]] = []
        self._headers = b""
        self._field_bytes = 0
        self._complete = False
        if not 0 < len(boundary := parameters.get(b"boundary", b"")) <= 200:
            raise Invalid("bad_form", "The form's Content-Type has no usable boundary.")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_headers,
                "on_header_value": self._add_to_headers,
                "on_header_end": lambda: self._add_to_headers(b"\n", 0, 1),
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_to_part,
                "on_end": lambda: setattr(self, "_complete", True),
            },
        )

    def writelines(self, chunks: Iterable[bytes]) -> None:
        try:
            for chunk in chunks:
                self._parser.write(chunk)
        except FormParserError as error:
            raise Invalid("bad_form", f"The multipart form is damaged: {error}.") from error

    def finish(self) -> list[tuple[str, str]]:
        if not self._complete:
            raise Invalid("bad_form", "The multipart form ends early. Send it again.")
        return self.fields()

    def fields(self) -> list[tuple[str, str]]:
        """The others so far. An empty one is left out, as browsers send those that are not set."""
        texts = [(name, value.getvalue().decode(errors="replace")) for name, value in self._fields]
        return [(name, text) for name, text in texts if text]

    def _add_to_headers(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]

    def _begin_part(self) -> None:
        prefix, lines, self._headers = b"content-disposition", self._headers.split(b"\n"), b""
        values = [line[len(prefix) :] for line in lines if line.lower().startswith(prefix)]
        _, about = parse_options_header(values[0] if values else None)
        name = about.get(b"name", b"").decode(errors="replace")
        if len(self._fields) >= MAX_FIELDS:
            raise TooLarge("too_large", f"The form has more than {MAX_FIELDS} fields.")
        if name != "file":
            if b"filename" in about:
                raise Invalid("bad_form", "The file must be in the form field named 'file'.")
            self._part = part = io.BytesIO()
            self._fields.append((name, part))
        elif self.has_file:
            raise Invalid("bad_form", "The form has two files. Send one.")
        else:
            self.has_file, self._part = True, self._file
            self.filename = about.get(b"filename", b"").decode(errors="replace")[:255] or None

    def _add_to_part(self, data: bytes, start: int, end: int) -> None:
        if self._part is not self._file:
            self._field_bytes += end - start
        if self._field_bytes > 4 * limits.MIB:
            raise TooLarge("too_large", "The form's fields, apart from the file, are too large.")
        self._part.write(memoryview(data)[start:end])
