"""What cells mean: numbers, dates, levels and blanks."""
