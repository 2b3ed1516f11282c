# docs/deploy.md explains this file. A setting with no value comes from the shell or from .env.

x-image: &image
  build:
    context: .
    args:
      PYTHON_IMAGE:
  restart: unless-stopped
  init: true

x-s3: &s3
  AWS_ENDPOINT_URL:
  AWS_REGION:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:

x-settings: &settings
  <<: *s3
  GRADSERVE_DATABASE_URL: postgresql://gradserve:${POSTGRES_PASSWORD:-gradserve}@db/gradserve
  GRADSERVE_STORAGE_URL:
  GRADSERVE_IMPORT_URL:
  GRADSERVE_DASK_SCHEDULER:
  GRADSERVE_LEASE_SECONDS:
  GRADSERVE_JOB_SECONDS:
  GRADSERVE_SILENCE_SECONDS:
  GRADSERVE_MAX_UPLOAD_BYTES:
  GRADSERVE_MAX_QUEUED:

x-service: &service
  <<: *image
  volumes: [data:/data]
  stop_grace_period: 40s # requests get 30 s to finish
  depends_on:
    db: { condition: service_healthy }
    bucket: { condition: service_completed_successfully, required: false }
    dask-worker: { condition: service_started, required: false }

x-seaweedfs: &seaweedfs
  image: chrislusf/seaweedfs:4.18
  profiles: [cluster]

services:
  db:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: gradserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-gradserve}
    volumes: [db:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: on a first start, a temporary server answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gradserve]
      interval: 2s
      retries: 30

  api:
    <<: *service
    command: [gradserve, serve, --host, 0.0.0.0, --workers, "0"]
    environment:
      <<: *settings
      GRADSERVE_API_KEY:
      GRADSERVE_PREDICT_KEY:
      # Safe only while the port below is on 127.0.0.1. deploy/public.yml opens it wider.
      GRADSERVE_KEYLESS_HOSTS: localhost,127.0.0.1,api
    ports: ["127.0.0.1:${API_PORT:-8000}:8000"]

  worker:
    <<: *service
    command: [gradserve, worker]
    environment: *settings

  dask-scheduler:
    <<: *image
    profiles: [cluster]
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    healthcheck: &dask-health
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8787/health', trust_env=False).raise_for_status()"]
      interval: 10s

  dask-worker:
    <<: *image
    profiles: [cluster]
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    environment: *s3
    healthcheck: *dask-health
    deploy: { replicas: 2 }
    depends_on:
      dask-scheduler: { condition: service_healthy }

  store:
    <<: *seaweedfs
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      - -ip=store
      - -ip.bind=0.0.0.0
      - -s3
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: *s3 # the key becomes its administrator's
    volumes: [store:/data]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60

  bucket:
    <<: *seaweedfs
    entrypoint: [sh, -c, "echo s3.bucket.create -name gradserve | weed shell -master=store:9333"]
    depends_on:
      store: { condition: service_healthy }

volumes:
  data:
  db:
  store:
