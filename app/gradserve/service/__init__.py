"""What the product does, as plain functions that know no protocol."""
