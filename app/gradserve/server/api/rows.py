"""The rows that a request brings: a file, inline JSON, or a stored dataset's id."""

from gradserve.errors import Invalid
from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.training import RowsRequest
from gradserve.server.api.bodies import Body
from gradserve.server.api.fields import take_options
from gradserve.service.datasets.json_rows import inline_rows
from gradserve.service.datasets.uploads import Upload


def rows_of(
    body: Body,
    source: RowsRequest,
    names: list[str] | None = None,
    name: str | None = None,
    target: str = "y",
) -> Upload | str:
    """Takes the reading options out of the body's fields. `names` are `X`'s, `target` `y`'s."""
    options = take_options(ReadOptions, body.fields)
    if body.file and not body.is_json:
        if source.data or source.X or source.dataset_id:
            raise Invalid("no_data", "Send either a file or other rows, not both.")
        return Upload(body.file, None, options, name or body.filename, body.head_start)
    data = inline_rows(source, names, target)
    if source.dataset_id is None:
        return Upload(None, data, options, name)
    if options.model_fields_set:
        detail = "A stored dataset is already read. Give reading options with the file."
        raise Invalid("invalid_request", detail)
    return source.dataset_id
