"""`python -m gradserve`, by which `serve` starts its child processes."""

from gradserve.cli import main

main()
