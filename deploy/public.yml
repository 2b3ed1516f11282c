# Publishes the API on every address, and so does not start without a key:
#   docker compose -f docker-compose.yml -f deploy/public.yml up
services:
  api:
    environment:
      GRADSERVE_API_KEY: ${GRADSERVE_API_KEY:?an API that others can reach needs a key}
      GRADSERVE_KEYLESS_HOSTS: ""
    ports: !override ["${API_PORT:-8000}:8000"]
