"""gradserve: linear regression by gradient descent, behind a REST API."""
