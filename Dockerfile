ARG PYTHON_IMAGE=python:3.13-slim

FROM ${PYTHON_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# The libraries have a layer of their own, which a change to the code does not rebuild.
COPY requirements/run.txt .
RUN python -m venv /opt/gradserve && /opt/gradserve/bin/pip install --requirement run.txt
COPY . .
RUN /opt/gradserve/bin/pip install --no-deps .

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --create-home gradserve && install -d -o gradserve -g gradserve -m 700 /data
COPY --from=build /opt/gradserve /opt/gradserve
ENV PATH=/opt/gradserve/bin:$PATH GRADSERVE_DATA_DIR=/data
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# A worker has no port, so it makes the same checks itself.
HEALTHCHECK --interval=10s --timeout=30s --start-period=30s \
    CMD if grep -qwz worker /proc/1/cmdline; then gradserve check; \
    else python -c "import httpx; httpx.get('http://127.0.0.1:8000/ready', trust_env=False).raise_for_status()"; fi
CMD ["gradserve", "serve", "--host", "0.0.0.0"]
