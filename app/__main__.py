"""`python -m app`, by which `serve` starts its child processes."""

from app.cli import main

main()
