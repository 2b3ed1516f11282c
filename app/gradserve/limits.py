"""Fixed limits, each set above what real tables need. docs/operations.md lists them."""

MIB = 1024 * 1024

JSON_BYTES = 128 * MIB  # JSON is parsed whole, and takes about ten times its size in memory
JSON_CONTAINERS = 4_000_000  # lists and objects, which cost far more to make than their bytes
JSON_DEPTH = 16
WORKBOOK_BYTES = 1024 * MIB  # expanded; a sheet is read whole
SHEET_BYTES = 128 * MIB  # in memory, besides ten times the workbook's expanded size
PACKED_TEXT_BYTES = 64 * MIB  # of text in Parquet or Arrow, besides PACKING times the file's size
PACKING = 1_000  # about what gzip reaches at best
COLUMNS = 10_000
# A sheet or a list of records may span this many cells, or else this many for each that is filled.
SPARSE_CELLS = 1_000_000
SPARSENESS = 50
CELL_CHARACTERS = 131_072  # four times what a spreadsheet's cell holds
TAIL_BYTES = 64 * MIB  # of text held while looking for the ends of 40 rows
TERMS = 5_000  # a summary holds terms² numbers
LEVELS = 1_000_000  # of a pooled category; a served model holds each in memory
ITERATIONS = 10_000_000
ATTEMPTS = 3
